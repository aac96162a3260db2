// A set of hashes that is small enough to stay in the processor's cache. It may say yes wrongly, never no.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tokenloom {

class BloomFilter {
 public:
  explicit BloomFilter(size_t most_hashes)
      : words_(std::bit_ceil(most_hashes / 8 + 64)), mask_(words_.size() - 1) {}

  void add(uint64_t hash) { words_[hash & mask_] |= bits_of(hash); }
  bool may_hold(uint64_t hash) const { return !(~words_[hash & mask_] & bits_of(hash)); }

  // Lays one half over the other for as long as most bits stay clear.
  void shrink() {
    size_t set_bits = 0;
    for (const uint64_t word : words_) set_bits += std::popcount(word);
    for (size_t half = words_.size() / 2; half >= 64 && set_bits < 12 * half; half /= 2) {
      for (size_t index = 0; index < half; ++index) words_[index] |= words_[half + index];
      words_.resize(half);
    }
    words_.shrink_to_fit();
    mask_ = words_.size() - 1;
  }

 private:
  // Three bits that are looked up take less time than three shifts.
  static constexpr auto kBits = [] {
    std::array<uint64_t, 512> all{};
    uint64_t random = 1;
    for (uint64_t& bits : all) {
      while (std::popcount(bits) < 3) bits |= uint64_t{1} << ((random *= 0xD1342543DE82EF95) >> 58);
    }
    return all;
  }();
  static uint64_t bits_of(uint64_t hash) { return kBits[hash >> 55]; }

  std::vector<uint64_t> words_;
  size_t mask_;
};

}  // namespace tokenloom
