#include "engine/cache_lookup.hpp"

namespace tokenloom {

// No loop branches on a fragment's size: the first takes all for short, and lists those that are not.
Lookups::Lookups(const CacheIndex& shared, const uint8_t* text, std::span<const uint32_t> bounds,
                 uint32_t kind)
    : index_(shared), text_(text), bounds_(bounds) {
  const CacheIndex index = shared;
  const size_t count = bounds.size() - 1;
  uint32_t long_ones[kLookupBatch + 1];
  size_t long_count = 0;
  const auto prepare = [&](size_t at) {
    const uint32_t size = bounds[at + 1] - bounds[at];
    all_[at].key = CacheKey::of_short(text + bounds[at], size, kind);
    long_ones[long_count] = at;
    long_count += size > CacheKey::kInline;
    return all_[at].bucket = index.bucket_of(all_[at].key);
  };
#pragma GCC unroll 2
  for (size_t at = 0; at < count; ++at) prepare(at);
  for (const uint32_t at : std::span(long_ones, long_count)) {
    all_[at].key = CacheKey::of_long(text + bounds[at], bounds[at + 1] - bounds[at], kind);
    all_[at].bucket = index.bucket_of(all_[at].key);
  }
  // A prefetch holds up all behind it until its page is found. Only in so tight a loop do many overlap.
#pragma GCC unroll 8
  for (size_t at = 0; at < count; ++at) __builtin_prefetch(all_[at].bucket, 0, 2);
  // No slot holds this key, so `copy_hits` need not count.
  all_[count] = {{0, CacheSlot::kClaimed + 1}, index.slots};
  for (const uint32_t at : std::span(long_ones, long_count)) {
    const CacheSlot& slot = CacheIndex::likely_slot(all_[at].bucket, all_[at].key);
    if (slot.holds(all_[at].key)) __builtin_prefetch(index.arena + slot.ids[0]);
  }
}

size_t Lookups::copy_hits(size_t from, Buffer<uint32_t>& ids) const {
  for (const Lookup* next = all_ + from;; ++next) {
    uint32_t* out = ids.room(CacheSlot::kInlineIds * kLookupBatch);
    const CacheSlot* slot;
    for (;; ++next) {
      slot = &CacheIndex::likely_slot(next->bucket, next->key);
      if (!slot->holds(next->key)) [[unlikely]] {
        ids.commit(out);
        return next - all_;
      }
      const size_t unused = slot->unused();
      if (unused == CacheSlot::kSpilled) [[unlikely]]
        break;
      std::memcpy(out, slot->ids, sizeof slot->ids);
      out += CacheSlot::kInlineIds - unused;
    }
    ids.commit(out);
    const size_t at = next - all_;
    if (!index_.read(*slot, text_ + bounds_[at], bounds_[at + 1] - bounds_[at], ids)) return at;
  }
}

}  // namespace tokenloom
