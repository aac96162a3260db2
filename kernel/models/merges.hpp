// A BPE model's merges, and the two loops that apply them.
#pragma once

#include "base/vocabulary.hpp"
#include "engine/stage.hpp"

namespace tokenloom {

struct Merge {
  uint32_t left, right, merged;
};

// Reads `[["a", "b"], ...]` or `["a b", ...]`. The right side loses `prefix_size` bytes when it is joined.
std::vector<Merge> read_merges(std::string_view json, const Vocabulary& vocabulary, size_t prefix_size);

class MergeTable {
 public:
  static constexpr size_t kMostMerges = 1 << 24;
  // A merge as one number that orders as its rank does: the rank, and below it the merged id.
  static constexpr uint64_t kNone = UINT64_MAX;
  static uint32_t rank_of(uint64_t merge) { return merge >> 32; }
  static uint32_t id_of(uint64_t merge) { return merge & kNoId; }

  // A repeated pair takes its last rank.
  MergeTable(std::span<const Merge> merges, uint32_t id_bound);

  uint64_t find(uint32_t left, uint32_t right) const;

  // Both merge in place, lowest rank first and then leftmost, and leave kNoId where a symbol was absorbed.
  static constexpr size_t kFew = simd::PairTable::kLongestWord;
  // `last_ranks` gets the rank of the last merge in each word that has one.
  void merge_few(uint32_t* ids, std::span<const Word> words, const simd::Backend& simd, Scratch& scratch,
                 uint32_t* last_ranks = nullptr) const {
    simd.merge_words(table_, ids, words.data(), words.size(), last_ranks,
                     scratch.longs.reset(simd::kMergeRoom / sizeof(uint64_t)));
  }
  void merge_many(std::span<uint32_t> symbols, float dropout, Run& run) const;

 private:
  Pages pages_;
  std::vector<simd::PairTable::Overflowed> overflow_;
  simd::PairTable table_;
};

}  // namespace tokenloom
