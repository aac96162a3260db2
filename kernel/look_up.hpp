// The hot loop: fragments of a text to ids, through the cache.
#pragma once

#include "stage.hpp"

namespace tokenloom {

// What a cached text is: one of the first three, plus any of the others that apply to it.
enum CacheKind : uint32_t {
  kRaw = 1,
  kWholePiece = 8,
  kPartOfPiece = 9,
  kSpecialsSplit = 4,  // For raw text, which also adds its Place.
  kWithSpans = 2,      // For pieces and their parts.
};

inline constexpr size_t kLookUpBatch = 256;

// `encode(start, end)` appends to run.ids when the cache does not know the fragment.
template <typename Encode>
[[gnu::noinline]] void look_up(Run& run, CacheKey key, const uint8_t* text, Span span, Encode& encode) {
  const uint32_t size = span.end - span.start;
  if (!run.cache || size > CacheKey::kLongest) return encode(span.start, span.end);
  if (run.cache.find(key, text + span.start, size, *run.ids, run.dropped)) return;
  if (!run.cache.is_worth_keeping(key, size)) return encode(span.start, span.end);
  const size_t first = run.ids->size(), dropped = run.dropped;
  ++run.backlog.open_entries;
  encode(span.start, span.end);
  --run.backlog.open_entries;
  const Word word{first, static_cast<uint32_t>(run.ids->size() - first)};
  run.backlog.remember(key, {text + span.start, size}, word, run.dropped - dropped, *run.ids, run.cache);
  if (run.backlog.is_due()) run.settle();
}

template <typename Encode>
void look_up_one(Run& run, const uint8_t* text, Span span, uint32_t kind, Encode&& encode) {
  look_up(run, CacheKey::of(text + span.start, span.end - span.start, kind), text, span, encode);
}

// The same for each fragment from `bounds[i]` to `bounds[i + 1]`, up to kLookUpBatch of them. All their slots
// are asked for before the first is read, so the waits for memory overlap.
template <typename Encode>
void look_up_batch(Run& run, const uint8_t* text, const uint32_t* bounds, size_t count, uint32_t kind,
                   Encode& encode) {
  CacheKey keys[kLookUpBatch];
  uint32_t hashes[kLookUpBatch];
  CacheView::Lines lines = run.cache.lines();
  for (size_t index = 0; index < count; ++index) {
    keys[index] = CacheKey::of(text + bounds[index], bounds[index + 1] - bounds[index], kind);
    hashes[index] = keys[index].hash();
    __builtin_prefetch(lines.of(hashes[index]));
  }
  for (size_t index = 0; index < count; ++index) {
    uint32_t* out = run.ids->room(CacheSlot::kInlineIds * (count - index));
    for (; index < count; ++index) {
      const CacheKey key = keys[index];
      const CacheSlot* slot = lines.of(hashes[index]);
      slot += slot->low.load(std::memory_order_relaxed) != key.low;
      if (slot->high.load(std::memory_order_acquire) != key.high) break;
      if (slot->low.load(std::memory_order_relaxed) != key.low) break;
      const uint32_t last = slot->words[3];
      if (last >> 24 == CacheSlot::kSpilled) break;
      std::memcpy(out, slot->words, sizeof slot->words);
      out[3] = last & 0xFFFFFF;
      out += last >> 24;
    }
    run.ids->commit(out);
    if (index == count) break;
    look_up(run, keys[index], text, {bounds[index], bounds[index + 1]}, encode);
    lines = run.cache.lines();
  }
}

template <typename Encode>
void look_up_all(Run& run, const uint8_t* text, std::span<const uint32_t> bounds, uint32_t kind,
                 Encode&& encode) {
  for (size_t done = 0; done + 1 < bounds.size();) {
    const size_t count = run.cache ? std::min(bounds.size() - 1 - done, kLookUpBatch) : 1;
    if (run.cache) {
      look_up_batch(run, text, bounds.data() + done, count, kind, encode);
    } else {
      encode(bounds[done], bounds[done + 1]);
    }
    done += count;
    run.tick(count);
  }
}

}  // namespace tokenloom
