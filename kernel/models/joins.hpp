// Which neighbouring characters a merge could bring into one token. Between any others a piece can be cut:
// no merge crosses there, whatever the order of the ranks, so each side merges as it would alone.
#pragma once

#include "models/merges.hpp"

namespace tokenloom {

class Joins {
 public:
  // In a byte-level vocabulary a token can end or start in the middle of a character.
  Joins(std::span<const Merge> merges, const Vocabulary& vocabulary, bool byte_level);

  // For the characters that end and start at `at`. It may say yes wrongly, never no.
  bool may_join(const uint8_t* at, uint32_t left_length) const {
    for (uint32_t shapes = shapes_[load<uint16_t>(at - 1)]; shapes; shapes &= shapes - 1) {
      const uint32_t shape = std::countr_zero(shapes), tail_size = shape / 4 + 1, head_size = shape % 4 + 1;
      if (tail_size > left_length) break;
      if (has(pack(at - tail_size, tail_size), pack(at, head_size))) return true;
    }
    return false;
  }

 private:
  static uint32_t pack(const uint8_t* bytes, uint32_t size) {
    return load<uint32_t>(bytes) & UINT32_MAX >> (32 - 8 * size);
  }
  // A filter with two bits for each pair, both in one word.
  std::pair<size_t, uint64_t> place(uint32_t tail, uint32_t head) const {
    const uint64_t hash = mix(tail, head);
    return {hash & (filter_.size() - 1), uint64_t{1} << (hash >> 58) | uint64_t{1} << (hash >> 52 & 63)};
  }
  bool has(uint32_t tail, uint32_t head) const {
    const auto [word, bits] = place(tail, head);
    return (filter_[word] & bits) == bits;
  }

  // By the bytes on either side of a boundary: bit 4(t - 1) + h - 1 says that some merge's left side ends
  // with t bytes of a character and its right side starts with h bytes of one.
  std::vector<uint16_t> shapes_;
  std::vector<uint64_t> filter_;
};

}  // namespace tokenloom
