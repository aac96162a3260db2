// The hot loop: fragments of a text to ids, through the cache.
#pragma once

#include "engine/stage.hpp"

namespace tokenloom {

// What a cached text is: one of the first three, plus any of the others that apply to it.
enum CacheKind : uint32_t {
  kRaw = 1,
  kWholePiece = 8,
  kPartOfPiece = 9,
  kSpecialsSplit = 4,  // For raw text, which also adds its Place.
  kWithSpans = 2,      // For pieces and their parts.
};

inline constexpr size_t kLookupBatch = 256;

// `encode(start, end)` appends to run.ids when the cache does not know the fragment.
template <typename Encode>
[[gnu::noinline]] void cache_lookup(Run& run, CacheKey key, const uint8_t* text, Span span, Encode& encode) {
  const uint32_t size = span.end - span.start;
  if (!run.cache || size > CacheKey::kLongest) return encode(span.start, span.end);
  if (run.cache.find(key, text + span.start, size, *run.ids)) return;
  if (!run.cache.is_worth_keeping(key, size)) return encode(span.start, span.end);
  const size_t first = run.ids->size(), dropped = run.dropped;
  ++run.word_queue.open_entries;
  encode(span.start, span.end);
  --run.word_queue.open_entries;
  const Word word{first, static_cast<uint32_t>(run.ids->size() - first)};
  // An entry has no place for the count of dropped characters.
  if (run.dropped == dropped)
    run.word_queue.remember(key, {text + span.start, size}, word, *run.ids, run.cache);
  if (run.word_queue.is_due()) run.flush();
}

template <typename Encode>
void cache_lookup_one(Run& run, const uint8_t* text, Span span, uint32_t kind, Encode&& encode) {
  cache_lookup(run, CacheKey::of(text + span.start, span.end - span.start, kind), text, span, encode);
}

// The same for each fragment from `bounds[i]` to `bounds[i + 1]`, up to kLookupBatch of them. Each loop asks
// for the memory that the next will read, so the waits overlap. Returns how many it did: it stops early when
// the cache is replaced.
template <typename Encode>
size_t cache_lookup_batch(Run& run, const uint8_t* text, const uint32_t* bounds, size_t count, uint32_t kind,
                          Encode& encode) {
  CacheKey keys[kLookupBatch];
  const std::atomic<uint64_t>* buckets[kLookupBatch];
  uint32_t tags[kLookupBatch];
  const CacheEntry* entries[kLookupBatch];
  const CacheIndex table = run.cache.index();
  const uint32_t generation = run.cache.generation();
  for (size_t index = 0; index < count; ++index) {
    keys[index] = CacheKey::of(text + bounds[index], bounds[index + 1] - bounds[index], kind);
    const uint64_t hash = keys[index].hash();
    tags[index] = table.tag_of(hash);
    __builtin_prefetch(buckets[index] = &table.bucket_of(hash));
  }
  for (size_t index = 0; index < count; ++index)
    __builtin_prefetch(entries[index] = table.likely_entry(*buckets[index], tags[index]));
  for (size_t index = 0; index < count; ++index) {
    uint32_t* out = run.ids->room(CacheEntry::kInlineIds * (count - index));
    for (; index < count; ++index) {
      const CacheEntry& entry = *entries[index];
      const uint32_t shape = entry.shape();
      if (entry.key != keys[index] || shape > CacheEntry::kInlineIds) [[unlikely]]
        break;
      entry.copy_first_ids(out);
      out += shape;
    }
    run.ids->commit(out);
    if (index == count) break;
    const Span span{bounds[index], bounds[index + 1]};
    const CacheEntry& entry = *entries[index];
    if (entry.key == keys[index] && entry.read(text + span.start, span.end - span.start, *run.ids)) continue;
    cache_lookup(run, keys[index], text, span, encode);
    if (run.cache.generation() != generation) return index + 1;
  }
  return count;
}

template <typename Encode>
void cache_lookup_all(Run& run, const uint8_t* text, std::span<const uint32_t> bounds, uint32_t kind,
                      Encode&& encode) {
  for (size_t done = 0, count = 1; done + 1 < bounds.size(); done += count) {
    if (run.cache) {
      const size_t most = std::min(bounds.size() - 1 - done, kLookupBatch);
      count = cache_lookup_batch(run, text, bounds.data() + done, most, kind, encode);
    } else {
      encode(bounds[done], bounds[done + 1]);
    }
    run.tick(count);
  }
}

}  // namespace tokenloom
