// Remembers the ids of short texts. One cache serves all threads without a lock: a slot is written once, and
// a table that fills up is replaced, never edited.
//
// A slot holds a key with its ids, and the two slots of a bucket share a line of the processor's cache, so
// nearly every hit is one read from memory.
#pragma once

#include <atomic>
#include <memory>

#include "base/cache_key.hpp"

namespace tokenloom {

// A writer claims `high`, and sets it last. So whoever finds a key's there may read the rest.
struct alignas(32) CacheSlot {
  static constexpr uint32_t kInlineIds = 4;
  static constexpr uint64_t kFree = 0, kClaimed = 1;
  // More ids, or a text that the key does not hold, are spilled to the table's arena: the ids, then the text.
  // Then `ids` are their place there and their count.
  static constexpr uint8_t kSpilled = 0x80;

  std::atomic<uint64_t> low, high;
  uint32_t ids[kInlineIds];

  bool holds(CacheKey key) const {
    return high.load(std::memory_order_acquire) == key.high && low.load(std::memory_order_relaxed) == key.low;
  }
  // The top byte of the last id, which no id needs: how many bytes of `ids` are unused, or kSpilled.
  int8_t unused_bytes() const { return ids[kInlineIds - 1] >> 24; }
  bool is_spilled() const { return unused_bytes() < 0; }
};

// A table's memory. A key lies in the first slot that was free, from its bucket on.
struct CacheIndex {
  static constexpr size_t kLongestProbe = 24;
  static_assert(CacheKey::kBucketBytes == 2 * sizeof(CacheSlot));

  CacheSlot* slots;
  uint32_t* arena;
  int shift;

  CacheSlot* bucket_of(CacheKey key) const { return slots + 2 * (key.hash() >> shift); }
  const CacheSlot& slot_at(size_t byte) const {
    return *reinterpret_cast<const CacheSlot*>(reinterpret_cast<const char*>(slots) + byte);
  }
  // Frequent keys come early, while their bucket has room. So a key's slot is most likely this one.
  const CacheSlot& likely_slot(size_t bucket_byte, uint64_t key_low) const {
    const bool is_first = slot_at(bucket_byte).low.load(std::memory_order_relaxed) == key_low;
    const size_t second = bucket_byte + sizeof(CacheSlot);
    return slot_at(__builtin_expect_with_probability(is_first, true, 0.5) ? bucket_byte : second);
  }
  // Appends a slot's ids, unless it is for another text with the same key.
  bool read(const CacheSlot& slot, const uint8_t* text, uint32_t size, Buffer<uint32_t>& out) const {
    constexpr size_t kAtOnce = 8;
    if (!slot.is_spilled()) {
      std::memcpy(out.room(CacheSlot::kInlineIds), slot.ids, sizeof slot.ids);
      out.commit(out.end() + CacheSlot::kInlineIds - slot.unused_bytes() / sizeof(uint32_t));
      return true;
    }
    const uint32_t *const spilled = arena + slot.ids[0], count = slot.ids[1];
    if (size > CacheKey::kInline &&
        !same_bytes(reinterpret_cast<const uint8_t*>(spilled + count), text, size))
      return false;
    uint32_t* const ids = out.room(count);
    for (uint32_t at = 0; at < count; at += kAtOnce) std::memcpy(ids + at, spilled + at, 4 * kAtOnce);
    out.commit(ids + count);
    return true;
  }
  // In words of the arena. Ids are read eight at a time, and never from what another thread may be writing.
  static size_t spilled_size(size_t ids, size_t text_size) {
    return std::max(ids + (text_size + 3) / 4, (ids + 7) / 8 * 8);
  }

  // For at least 16 bytes.
  static bool same_bytes(const uint8_t* first, const uint8_t* second, uint32_t size) {
    const auto differences = [&](uint32_t at) {
      return (load<uint64_t>(first + at) ^ load<uint64_t>(second + at)) |
             (load<uint64_t>(first + at + 8) ^ load<uint64_t>(second + at + 8));
    };
    uint64_t found = differences(0) | differences(size - 16);
    for (uint32_t at = 16; at + 16 < size; at += 16) found |= differences(at);
    return !found;
  }
};

struct CacheTable {
  CacheTable(size_t bucket_count, size_t arena_size);
  CacheIndex index() const;

  const size_t bucket_count, arena_size;
  const Pages slots, arena;
  const Pages sightings;  // For each bucket, a byte of the hash of a long text that was seen lately.
  alignas(64) std::atomic<size_t> used_slots = 0;
  std::atomic<size_t> used_arena = 0;
  // When there is no memory for the next table, so many texts are passed over before another try.
  alignas(64) std::atomic<int64_t> texts_to_skip = 0;
};

class Cache {
 public:
  // The largest table takes half of `bytes` and its arena a quarter. The rest is for the table before it.
  explicit Cache(size_t bytes);
  // Grows at once to what `text_bytes` of text will probably need, which saves the steps in between.
  void expect(size_t text_bytes);

 private:
  friend class CacheView;
  std::shared_ptr<CacheTable> current();
  void replace(CacheTable& old, size_t wanted_buckets);
  std::shared_ptr<CacheTable> empty(size_t wanted_buckets) const;

  size_t most_buckets_;
  std::shared_ptr<CacheTable> table_;
  std::atomic<const CacheTable*> latest_;
  // Pointers to `table_`, each with a reference count and a mutex of its own: threads that make short calls
  // would spend their time fighting over one.
  std::array<std::shared_ptr<CacheTable>, 32> handles_;
};

// One thread's access to a cache for the length of a call.
class CacheView {
 public:
  explicit CacheView(Cache* cache);
  CacheView(const CacheView&) = delete;
  ~CacheView();
  explicit operator bool() const { return cache_; }

  // The index is good until `insert` moves the view on to another generation.
  const CacheIndex& index() const { return index_; }
  uint32_t generation() const { return generation_; }

  // Both are for texts up to kLongest. Copies the words to the end of `out`.
  bool find(CacheKey key, const uint8_t* text, uint32_t size, Buffer<uint32_t>& out) const {
    const CacheSlot* slot = index_.bucket_of(key);
    for (const auto* const end = slot + CacheIndex::kLongestProbe; slot < end; ++slot) {
      if (slot->high.load(std::memory_order_relaxed) == CacheSlot::kFree) break;
      if (slot->holds(key)) return index_.read(*slot, text, size, out);
    }
    return false;
  }
  // Words have 24 bits. They are followed by kSlack readable bytes, and so is the text.
  void insert(CacheKey key, const uint8_t* text, uint32_t size, std::span<const uint32_t> words);

  // Most long texts never come again, so one earns its place by being seen twice.
  bool is_worth_keeping(CacheKey key, uint32_t size) const {
    if (size <= kLongestKeptAtOnce) return true;
    std::atomic<uint8_t>& seen = table_->sightings.as<std::atomic<uint8_t>>()[key.hash() >> index_.shift];
    const uint8_t mark = key.low, before = seen.load(std::memory_order_relaxed);
    seen.store(mark, std::memory_order_relaxed);
    return before == mark;
  }

 private:
  static constexpr uint32_t kLongestKeptAtOnce = 32;

  void follow();
  void move_on();
  bool reserve(size_t words);

  Cache* cache_;
  std::shared_ptr<CacheTable> table_;
  CacheIndex index_{};
  uint32_t generation_ = 0;
  // Shared counters are touched in bulk, because threads would fight over their cache lines.
  uint32_t uncounted_ = 0;
  size_t reserved_start_ = 0, reserved_end_ = 0, next_reservation_ = 0;
};

}  // namespace tokenloom
