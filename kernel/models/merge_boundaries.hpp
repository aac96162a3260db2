// Which neighbouring characters a merge could bring into one token. Between any others a piece can be cut:
// no merge crosses there, whatever the order of the ranks, so each side merges as it would alone.
#pragma once

#include "base/bloom_filter.hpp"
#include "models/merges.hpp"
#include "stages/cuts.hpp"

namespace tokenloom {

class MergeBoundaries {
 public:
  // In a byte-level vocabulary a token can end or start in the middle of a character.
  MergeBoundaries(std::span<const Merge> merges, const Vocabulary& vocabulary, bool byte_level);

  // A character's bytes as a number, with the first lowest.
  struct Char {
    uint32_t length, bytes;

    explicit Char(const uint8_t* at) : length(utf8::length(*at)), bytes(first_bytes(at, length)) {}
  };

  // For the characters that end and start at `at`. It may say yes wrongly, never no.
  bool may_join(const uint8_t* at, Char left, Char right) const {
    bool found = pairs_.may_hold(hash_of(left.bytes, right.bytes));
    for (uint32_t shapes = partial_shapes_[load<uint16_t>(at - 1)]; shapes; shapes &= shapes - 1) {
      const uint32_t shape = std::countr_zero(shapes), tail_size = std::min(shape / 4 + 1, left.length);
      found |=
          pairs_.may_hold(hash_of(first_bytes(at - tail_size, tail_size), first_bytes(at, shape % 4 + 1)));
    }
    return found;
  }

  // The same for two characters of three bytes, with more false alarms but no branch.
  static bool are_wide(const uint8_t* at) { return (load<uint32_t>(at - 3) & 0xF00000F0) == 0xE00000E0; }
  bool may_join_wide(const uint8_t* at) const {
    const uint64_t both = load<uint64_t>(at - 3) & 0xFFFFFFFFFFFF;
    return pairs_.may_hold(hash_of(both)) | (partial_shapes_[load<uint16_t>(at - 1)] != 0);
  }

  // Adds `mark` at the cuts between two characters of three bytes.
  void mark_cuts(const uint8_t* text, std::span<const uint32_t> wide_starts, uint8_t* marks,
                 uint8_t mark) const;
  // The characters that end no left side, and those that start no right side. Not for a byte-level
  // vocabulary.
  std::pair<PlaneSet, PlaneSet> unjoined_chars() const { return {never_left_, never_right_}; }
  // From now on, this text has no cut.
  void keep_together(std::string_view text);

 private:
  static uint32_t first_bytes(const uint8_t* at, uint32_t count) {
    static constexpr uint32_t kMasks[] = {0, 0xFF, 0xFFFF, 0xFFFFFF, 0xFFFFFFFF};
    return load<uint32_t>(at) & kMasks[count];
  }
  static uint64_t hash_of(uint32_t tail, uint32_t head) { return hash_of(uint64_t{head} << 24 ^ tail); }
  static uint64_t hash_of(uint64_t both) { return std::rotl(both * 0x9E3779B97F4A7C15, 24); }

  // For the few merges that meet at part of a character, by the bytes on either side of the boundary: bit
  // 4(t - 1) + h - 1 says that a left side ends with t bytes of a character and a right side starts with h.
  std::vector<uint16_t> partial_shapes_;
  BloomFilter pairs_;
  PlaneSet never_left_, never_right_;
};

}  // namespace tokenloom
