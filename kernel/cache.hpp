// Remembers the ids of short texts. One table serves all threads without a lock: a slot is written once,
// and a table that fills up is replaced, never edited.
#pragma once

#include <atomic>
#include <memory>

#include "hash.hpp"

namespace tokenloom {

// Up to 15 bytes of text, then a byte of length and kind. Longer texts go by their hash and are compared in
// full.
struct CacheKey {
  static constexpr uint32_t kInline = 15;
  static constexpr uint32_t kLongest = 128;
  uint64_t low, high;

  // `kind`, from 1 to 15, keeps apart the meanings that one text can have. Reads 16 bytes.
  static CacheKey of(const uint8_t* text, uint32_t size, uint64_t kind) {
    alignas(32) static constexpr uint8_t kOnesThenZeros[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                               255, 255, 255, 255, 255, 255, 255, 255};
    if (size > kInline) [[unlikely]]
      return {size <= kLongest ? hash_bytes(text, size) : 0, kind << 60 | size};
    const uint8_t* mask = kOnesThenZeros + 16 - size;
    return {load<uint64_t>(text) & load<uint64_t>(mask),
            (load<uint64_t>(text + 8) & load<uint64_t>(mask + 8)) | (kind << 4 | size) << 56};
  }
  uint64_t hash() const { return mix(low, high); }
};

struct alignas(32) CacheSlot {
  static constexpr uint32_t kInlineIds = 4;
  static constexpr uint32_t kSpilled = 0xFF;
  static constexpr uint64_t kClaimed = 1;

  // `high` is written last, so a reader that finds its key there sees the rest.
  std::atomic<uint64_t> low, high;
  // Up to four ids, with their count in the top byte of the last. If that byte is kSpilled: where the text
  // and then its words are in the arena, how many words there are, and how many characters were dropped.
  uint32_t words[4];

  uint32_t count() const { return words[3] >> 24; }
};

struct CacheTable {
  struct Arena {
    explicit Arena(size_t bytes) : pages(bytes), capacity(bytes / sizeof(uint32_t)) {}
    Pages pages;
    size_t capacity;
    std::atomic<size_t> used = 0;
  };
  CacheTable(size_t slot_count, std::shared_ptr<Arena> arena)
      : pages(slot_count * sizeof(CacheSlot)),
        sightings(slot_count / 4 + 1),
        slot_count(slot_count),
        arena(std::move(arena)) {}

  Pages pages;
  Pages sightings;  // A byte of the hash of each long text that was seen lately.
  size_t slot_count;
  std::shared_ptr<Arena> arena;
  alignas(64) std::atomic<size_t> used = 0;
};

class Cache {
 public:
  // Up to half of `bytes` is for slots, the rest for what does not fit in a slot.
  explicit Cache(size_t bytes);
  // Grows at once to what `text_bytes` of text will probably need, which saves the steps in between.
  void expect(size_t text_bytes);

 private:
  friend class CacheView;
  std::shared_ptr<CacheTable> current();
  void replace(const CacheTable& old, size_t slot_count);

  size_t most_slots_;
  size_t arena_bytes_;
  std::shared_ptr<CacheTable> table_;
  std::atomic<const CacheTable*> latest_;
};

// One thread's access to a cache for the length of a call.
class CacheView {
 public:
  struct Entry {
    const uint32_t* words;
    uint32_t count;
    uint32_t dropped;
  };

  explicit CacheView(Cache* cache);
  CacheView(const CacheView&) = delete;
  ~CacheView();
  explicit operator bool() const { return cache_; }

  // A key is most likely in one of the two slots of its line.
  struct Lines {
    CacheSlot* slots;
    size_t mask;
    CacheSlot* of(uint64_t hash) const { return slots + (hash & mask); }
  };
  // Good until the next `insert`.
  Lines lines() const { return lines_; }

  // Both are for texts up to kLongest. Copies the words to the end of `out`.
  bool find(CacheKey key, const uint8_t* text, uint32_t size, Buffer<uint32_t>& out, size_t& dropped) const;
  // Most long texts never come again, so one earns its place by being seen twice.
  bool is_worth_keeping(CacheKey key, uint32_t size) const {
    if (size <= kLongestKeptAtOnce) return true;
    std::atomic<uint8_t>& seen = table_->sightings.as<std::atomic<uint8_t>>()[key.low & lines_.mask / 4];
    const uint8_t mark = key.low >> 56, before = seen.load(std::memory_order_relaxed);
    seen.store(mark, std::memory_order_relaxed);
    return before == mark;
  }
  // Words have 24 bits.
  void insert(CacheKey key, const uint8_t* text, uint32_t size, Entry entry);

 private:
  static constexpr uint32_t kLongestKeptAtOnce = 24;

  void follow();
  uint32_t* reserve(size_t words);

  Cache* cache_;
  std::shared_ptr<CacheTable> table_;
  Lines lines_{};
  // Shared counters are touched in bulk, because threads would fight over their cache lines.
  uint32_t uncounted_ = 0;
  size_t reserved_start_ = 0, reserved_end_ = 0, next_reservation_ = 0;
};

}  // namespace tokenloom
