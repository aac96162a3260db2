// Which neighbouring characters a merge could bring into one token. Between any others a piece can be cut:
// no merge crosses there, whatever the order of the ranks, so each side merges as it would alone.
#pragma once

#include "filter.hpp"
#include "models/merges.hpp"

namespace tokenloom {

class Joins {
 public:
  // In a byte-level vocabulary a token can end or start in the middle of a character.
  Joins(std::span<const Merge> merges, const Vocabulary& vocabulary, bool byte_level);

  // For the characters that end and start at `at`. It may say yes wrongly, never no.
  bool may_join(const uint8_t* at, uint32_t left_length, uint32_t right_length) const {
    bool found = has(at, left_length, right_length);
    for (uint32_t shapes = partial_shapes_[load<uint16_t>(at - 1)]; shapes; shapes &= shapes - 1) {
      const uint32_t shape = std::countr_zero(shapes);
      found |= has(at, std::min(shape / 4 + 1, left_length), shape % 4 + 1);
    }
    return found;
  }

 private:
  bool has(const uint8_t* at, uint32_t tail_size, uint32_t head_size) const {
    static constexpr uint32_t kMasks[] = {0, 0xFF, 0xFFFF, 0xFFFFFF, 0xFFFFFFFF};
    return pairs_.may_hold(
        mix(load<uint32_t>(at - tail_size) & kMasks[tail_size], load<uint32_t>(at) & kMasks[head_size]));
  }

  // For the few merges that meet at part of a character, by the bytes on either side of the boundary: bit
  // 4(t - 1) + h - 1 says that a left side ends with t bytes of a character and a right side starts with h.
  std::vector<uint16_t> partial_shapes_;
  Filter pairs_;
};

}  // namespace tokenloom
