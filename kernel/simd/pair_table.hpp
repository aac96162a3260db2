// A BPE model's merges as the vector back ends read them. models/merges.cpp fills the tables.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tokenloom::simd {

// Falls as the rank rises, and leaves its low bits for a position in a word. 0 is no merge.
using Priority = uint32_t;

struct PairTable {
  static constexpr uint32_t kLongestWord = 64;
  static constexpr Priority kFirstPriority = 0x7F000000;
  // Byte-level vocabularies mostly begin with their bytes, and nearly half of all pairs are two of those.
  static constexpr uint32_t kSmallIds = 256;

  // A pair's hash has as many bits as the pair, and no two pairs share one. Its high bits choose a bucket
  // and its low 32 are the tag, so those two are the whole key. It stands at the top of 64 bits, and the 16
  // at the bottom are the caller's.
  struct alignas(64) Bucket {
    // In the priority that a tag's low bits name, if the bucket had no room for that hash.
    static constexpr Priority kOverflowed = 1;
    uint32_t tags[8];
    Priority priorities[8];
  };

  struct Overflowed {
    uint64_t hash;
    Priority priority;
  };

  int tag_shift, bucket_shift;
  uint64_t left_factor, right_factor;
  Bucket* buckets;
  Priority* of_small_ids;  // By left * kSmallIds + right.
  uint32_t* merged;        // By rank.
  Overflowed* overflow;    // Open-addressed, and never full.
  uint64_t overflow_mask;

  [[gnu::always_inline]] static uint32_t rank_at(Priority priority) {
    return (kFirstPriority + kLongestWord - 1 - priority) / kLongestWord;
  }
  [[gnu::always_inline]] uint64_t hash_of(uint32_t left, uint32_t right) const {
    return left * left_factor + right * right_factor;
  }
  [[gnu::always_inline]] uint32_t tag_of(uint64_t hash) const { return hash >> tag_shift; }
  [[gnu::always_inline]] Bucket& bucket_of(uint64_t hash) const { return buckets[hash >> bucket_shift]; }
  [[gnu::always_inline]] Overflowed& overflowed(uint64_t hash) const {
    for (uint64_t at = tag_of(hash) * 0xD6E8FEB86659FD93 >> 32;; ++at) {
      if (Overflowed& entry = overflow[at & overflow_mask];
          !((entry.hash ^ hash) >> tag_shift) || !entry.priority)
        return entry;
    }
  }
  // `value_of_tag` gives the bits of all those of eight values whose tag is the one asked for.
  template <auto value_of_tag>
  [[gnu::always_inline]] Priority priority_of(uint64_t hash) const {
    const Bucket& bucket = bucket_of(hash);
    const Priority found = value_of_tag(bucket.tags, bucket.priorities, tag_of(hash)) & ~Bucket::kOverflowed;
    if (!(bucket.priorities[tag_of(hash) % 8] & Bucket::kOverflowed) || found) [[likely]]
      return found;
    return overflowed(hash).priority;
  }
};

}  // namespace tokenloom::simd
