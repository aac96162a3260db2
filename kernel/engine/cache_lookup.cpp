#include "engine/cache_lookup.hpp"

namespace tokenloom {

Lookups::Lookups(const Run& run, const uint8_t* text, std::span<const uint32_t> bounds, uint32_t kind)
    : index_(run.cache.index()), text_(text), bounds_(bounds) {
  const CacheIndex index = index_;
  const size_t count = bounds.size() - 1;
  uint32_t listed[kLookupBatch + 16];
  const std::span long_ones(listed, run.simd.make_keys(text, bounds.data(), count, kind, keys_, listed));
  for (const uint32_t at : long_ones)
    keys_[at] = CacheKey::of_long(text + bounds[at], bounds[at + 1] - bounds[at], kind);
  // No slot holds this key, so `copy_hits` need not count.
  keys_[count] = {0, CacheSlot::kClaimed + 1};
  run.simd.hash_keys(keys_, count + 1, index.shift, CacheIndex::kBucketBytes, buckets_);
  // A prefetch holds up all behind it until its page is found. Only in so tight a loop do many overlap.
#pragma GCC unroll 8
  for (size_t at = 0; at < count; ++at) __builtin_prefetch(index.bucket_at(buckets_[at]));
  for (const uint32_t at : long_ones) {
    const CacheSlot& slot = CacheIndex::likely_slot(index.bucket_at(buckets_[at]), keys_[at]);
    __builtin_prefetch(index.arena + (slot.holds(keys_[at]) ? slot.ids[0] : 0));
  }
}

size_t Lookups::copy_hits(size_t at, Buffer<uint32_t>& ids) const {
  const CacheIndex index = index_;
  for (;; ++at) {
    uint32_t* out = ids.room(CacheSlot::kInlineIds * kLookupBatch);
    const CacheSlot* slot;
    for (;; ++at) {
      const CacheKey key = keys_[at];
      slot = &CacheIndex::likely_slot(index.bucket_at(buckets_[at]), key);
      if (!slot->holds(key)) [[unlikely]] {
        ids.commit(out);
        return at;
      }
      const int64_t unused = slot->unused();
      if (unused == CacheSlot::kSpilled) [[unlikely]]
        break;
      std::memcpy(out, slot->ids, sizeof slot->ids);
      out += CacheSlot::kInlineIds - unused;
    }
    ids.commit(out);
    if (!index.read(*slot, text_ + bounds_[at], bounds_[at + 1] - bounds_[at], ids)) return at;
  }
}

}  // namespace tokenloom
