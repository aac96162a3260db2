// A set of hashes that is small enough to stay in the processor's cache. It may say yes wrongly, never no.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tokenloom {

class Filter {
 public:
  explicit Filter(size_t most_hashes) : words_(std::bit_ceil(most_hashes / 8 + 64)) {}

  void add(uint64_t hash) { words_[hash & (words_.size() - 1)] |= bits_of(hash); }
  bool may_hold(uint64_t hash) const { return !(~words_[hash & (words_.size() - 1)] & bits_of(hash)); }

  // Lays one half over the other for as long as most bits stay clear.
  void shrink() {
    size_t set_bits = 0;
    for (const uint64_t word : words_) set_bits += std::popcount(word);
    for (size_t half = words_.size() / 2; half >= 64 && set_bits < 12 * half; half /= 2) {
      for (size_t index = 0; index < half; ++index) words_[index] |= words_[half + index];
      words_.resize(half);
    }
    words_.shrink_to_fit();
  }

 private:
  static uint64_t bits_of(uint64_t hash) {
    return uint64_t{1} << (hash >> 58) | uint64_t{1} << (hash >> 52 & 63) | uint64_t{1} << (hash >> 46 & 63);
  }

  std::vector<uint64_t> words_;
};

}  // namespace tokenloom
