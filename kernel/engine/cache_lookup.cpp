#include "engine/cache_lookup.hpp"

namespace tokenloom {

Lookups::Lookups(const Run& run, const uint8_t* text, std::span<const uint32_t> bounds, uint32_t kind)
    : index_(run.cache.index()), text_(text), bounds_(bounds) {
  const CacheIndex index = index_;
  const size_t count = bounds.size() - 1;
  uint32_t listed[kLookupBatch + 16];
  const std::span left_over(
      listed, run.simd.make_keys(text, bounds.data(), count, kind, index.shift, keys_, buckets_, listed));
  for (const uint32_t at : left_over) {
    const CacheKey key = CacheKey::of(text + bounds[at], bounds[at + 1] - bounds[at], kind);
    keys_[at] = key;
    buckets_[at] = (key.hash() >> index.shift) * CacheKey::kBucketBytes;
  }
  // No slot holds this key, so `copy_hits` need not count.
  keys_[count] = {0, CacheSlot::kClaimed + 1};
  buckets_[count] = 0;
  // A prefetch holds up all behind it until its page is found. Only in so tight a loop do many overlap.
#pragma GCC unroll 8
  for (size_t at = 0; at < count; ++at) __builtin_prefetch(&index.slot_at(buckets_[at]));
  for (const uint32_t at : left_over) {
    const CacheSlot& slot = index.likely_slot(buckets_[at], keys_[at].low);
    __builtin_prefetch(index.arena + (slot.holds(keys_[at]) ? slot.ids[0] : 0));
  }
}

// Its time goes by its instructions, which is why it counts in bytes and is unrolled.
inline size_t Lookups::copy_inline_hits(size_t from, Buffer<uint32_t>& ids) const {
  constexpr size_t kUnrolled = 8;
  const CacheIndex index = index_;
  auto* out = reinterpret_cast<char*>(ids.room(CacheSlot::kInlineIds * kLookupBatch));
  for (;; from += kUnrolled) {
#pragma GCC unroll 8
    for (size_t step = 0; step < kUnrolled; ++step) {
      const CacheKey& key = (keys_ + from)[step];
      const uint64_t low = key.low;
      const CacheSlot& slot = index.likely_slot((buckets_ + from)[step], low);
      ptrdiff_t unused;
      if (__builtin_expect(slot.high.load(std::memory_order_acquire) != key.high, false) ||
          __builtin_expect(slot.low.load(std::memory_order_relaxed) != low, false) ||
          __builtin_expect((unused = slot.unused_bytes()) < 0, false)) {
        ids.commit(reinterpret_cast<uint32_t*>(out + step * sizeof slot.ids));
        return from + step;
      }
      std::memcpy(out + step * sizeof slot.ids, slot.ids, sizeof slot.ids);
      out -= unused;
    }
    out += kUnrolled * sizeof(CacheSlot::ids);
  }
}

size_t Lookups::copy_hits(size_t at, Buffer<uint32_t>& ids) const {
  for (;; ++at) {
    at = copy_inline_hits(at, ids);
    const CacheSlot& slot = index_.likely_slot(buckets_[at], keys_[at].low);
    if (!slot.holds(keys_[at]) || !index_.read(slot, text_ + bounds_[at], bounds_[at + 1] - bounds_[at], ids))
      return at;
  }
}

}  // namespace tokenloom
