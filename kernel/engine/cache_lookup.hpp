// The hot loop: fragments of a text to ids, through the cache.
#pragma once

#include "engine/stage.hpp"

namespace tokenloom {

// What a cached text is: one of the first four, plus any of the others that apply to it.
enum CacheKind : uint32_t {
  kRaw = 1,
  kWholePiece = 8,
  kPartOfPiece = 9,
  kPieceOrPart = 12,   // It has the same ids as either.
  kSpecialsSplit = 4,  // For raw text, which also adds its Place.
  kWithSpans = 2,      // For pieces and their parts.
};

inline constexpr size_t kLookupBatch = simd::kMostKeys;

// `encode(start, end)` appends to run.ids when the cache does not know the fragment.
template <typename Encode>
[[gnu::noinline]] void cache_lookup(Run& run, const CacheKey& key, const uint8_t* text, Span span,
                                    Encode& encode) {
  const uint32_t size = span.end - span.start;
  if (!run.cache || size > CacheKey::kLongest) return encode(span.start, span.end);
  if (run.cache.find(key, text + span.start, size, *run.ids)) return;
  WordQueue& queue = run.word_queue;
  if (!queue.repeat(key, {text + span.start, size}, *run.ids)) {
    if (!run.cache.is_worth_keeping(key, size)) return encode(span.start, span.end);
    const size_t first = run.ids->size(), exceptions = run.dropped + run.uncacheable;
    ++queue.open_entries;
    encode(span.start, span.end);
    --queue.open_entries;
    const Word word{first, static_cast<uint32_t>(run.ids->size() - first)};
    // An entry has no place for the count of dropped characters.
    if (run.dropped + run.uncacheable == exceptions)
      queue.remember(key, {text + span.start, size}, word, *run.ids, run.cache);
  }
  if (queue.is_due()) run.flush();
}

template <typename Encode>
void cache_lookup_one(Run& run, const uint8_t* text, Span span, uint32_t kind, Encode&& encode) {
  cache_lookup(run, CacheKey::of(text + span.start, span.end - span.start, kind), text, span, encode);
}

// Up to kLookupBatch fragments, from each bound to the next, with their buckets on the way from memory.
class Lookups {
 public:
  Lookups(const Run& run, const uint8_t* text, std::span<const uint32_t> bounds, uint32_t kind);
  const CacheKey& key(size_t fragment) const { return keys_[fragment]; }
  // Appends the ids of the fragments that are in their own buckets. Returns the first that is not.
  size_t copy_hits(size_t from, Buffer<uint32_t>& ids) const;

 private:
  size_t copy_inline_hits(size_t from, Buffer<uint32_t>& ids) const;

  const CacheIndex index_;
  const uint8_t* const text_;
  const std::span<const uint32_t> bounds_;
  alignas(64) CacheKey keys_[kLookupBatch + 8];
  uint32_t buckets_[kLookupBatch + 8];  // In bytes from the first.
};

// Returns how many fragments it did: it stops early when the cache is replaced.
template <typename Encode>
size_t cache_lookup_batch(Run& run, const uint8_t* text, std::span<const uint32_t> bounds, uint32_t kind,
                          Encode& encode) {
  const uint32_t generation = run.cache.generation();
  const Lookups lookups(run, text, bounds, kind);
  size_t done = 0;
  while (run.cache.generation() == generation &&
         (done = lookups.copy_hits(done, *run.ids)) + 1 < bounds.size()) {
    cache_lookup(run, lookups.key(done), text, {bounds[done], bounds[done + 1]}, encode);
    ++done;
  }
  return done;
}

// `cache_lookup` for each fragment from one bound to the next.
template <typename Encode>
void cache_lookup_all(Run& run, const uint8_t* text, std::span<const uint32_t> bounds, uint32_t kind,
                      Encode&& encode) {
  for (size_t count = 1; bounds.size() > 1; bounds = bounds.subspan(count)) {
    if (run.cache) {
      count = cache_lookup_batch(run, text, bounds.first(std::min(bounds.size(), kLookupBatch + 1)), kind,
                                 encode);
    } else {
      encode(bounds[0], bounds[1]);
    }
    run.tick(count);
  }
}

}  // namespace tokenloom
