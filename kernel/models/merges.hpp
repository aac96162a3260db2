// A BPE model's merges, and the two loops that apply them.
#pragma once

#include "stage.hpp"
#include "vocabulary.hpp"

namespace tokenloom {

struct Merge {
  uint32_t left, right, merged;
};

// Reads `[["a", "b"], ...]` or `["a b", ...]`. The right side loses `prefix_size` bytes when it is joined.
std::vector<Merge> read_merges(std::string_view json, const Vocabulary& vocabulary, size_t prefix_size);

class MergeTable {
 public:
  // A merge as one number that orders as its rank does: the rank, 8 free bits, and the merged id.
  static constexpr uint64_t kNone = UINT64_MAX;
  static uint32_t rank_of(uint64_t merge) { return merge >> 32; }
  static uint32_t id_of(uint64_t merge) { return merge & kNoId; }

  // A repeated pair takes its last rank.
  explicit MergeTable(std::span<const Merge> merges);

  uint64_t find(uint32_t left, uint32_t right) const {
    const Slot& slot = probe(key(left, right));
    return ~slot.inverted_merge;
  }

  // Both merge in place, lowest rank first and then leftmost, and leave kNoId where a symbol was absorbed.
  static constexpr size_t kFew = 48;
  void merge_few(std::span<uint32_t> symbols) const;
  void merge_many(std::span<uint32_t> symbols, float dropout, Run& run) const;

 private:
  // All zero while it is free, which reads as kNone.
  struct Slot {
    uint64_t key, inverted_merge;
  };
  static uint64_t key(uint32_t left, uint32_t right) { return uint64_t{left + 1} << 32 | right; }
  size_t home(uint64_t key) const { return key * 0x9E3779B97F4A7C15 >> shift_; }
  Slot& probe(uint64_t key) const {
    for (size_t index = home(key);; index = (index + 1) & mask_) {
      Slot& slot = pages_.as<Slot>()[index];
      if (slot.key == key || !slot.key) return slot;
    }
  }

  size_t mask_;
  int shift_;
  Pages pages_;
};

}  // namespace tokenloom
