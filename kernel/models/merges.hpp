// A BPE model's merges, and the two loops that apply them.
#pragma once

#include <unordered_map>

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
  static constexpr size_t kFew = 64;
  void merge_few(uint32_t* ids, std::span<const Word> words) const;
  void merge_many(std::span<uint32_t> symbols, float dropout, Run& run) const;

 private:
  // Falls as the rank rises, and leaves its low bits for a position in a word. 0 is no merge.
  using Priority = uint32_t;
  static constexpr Priority kFirstPriority = 0x7F000000;
  static uint32_t rank_at(Priority priority) { return (kFirstPriority + kFew - 1 - priority) / kFew; }

  // A pair's hash has as many bits as the pair, and no two pairs share one. Its high bits choose a bucket
  // and its low 32 are the tag, so those two are the whole key.
  struct alignas(64) Bucket {
    // In the priority that a hash's low bits name, if the bucket had no room for that hash.
    static constexpr Priority kOverflowed = 1;
    uint32_t tags[8];
    Priority priorities[8];
  };
  uint64_t hash_of(uint32_t left, uint32_t right) const {
    return (uint64_t{left} << id_bits_ | right) * 0x9E3779B97F4A7C15 & hash_mask_;
  }
  Bucket& bucket_of(uint64_t hash) const { return pages_.as<Bucket>()[hash >> bucket_shift_]; }
  Priority priority_of(uint64_t hash) const;

  int id_bits_, bucket_shift_;
  uint64_t hash_mask_;
  Pages pages_;
  std::unordered_map<uint64_t, Priority> overflow_;
  // Byte-level vocabularies mostly begin with their bytes, and nearly half of all questions are about those.
  static constexpr uint32_t kSmallIds = 256;
  Pages of_small_ids_;
  std::vector<uint32_t> merged_;  // By rank.
};

}  // namespace tokenloom
