// Remembers the ids of short texts. One cache serves all threads without a lock: an entry is written once,
// and what fills up is replaced, never edited.
//
// Entries lie in the order of their arrival, so the frequent ones share a few pages, and a small index leads
// to them. One table of entries in hash order would need a step less, but each look-up would be on another
// page, and in a virtual machine finding a page costs more than the step.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "base/hash.hpp"

namespace tokenloom {

// Up to 15 bytes of text, then a byte of length and kind. Longer texts go by their hash and are compared in
// full.
struct CacheKey {
  static constexpr uint32_t kInline = 15;
  static constexpr uint32_t kLongest = 128;
  uint64_t low, high;

  // `kind`, from 1 to 15, keeps apart the meanings that one text can have. Reads 16 bytes.
  static CacheKey of(const uint8_t* text, size_t size, uint64_t kind) {
    using Halves = uint64_t __attribute__((vector_size(16)));
    // For each size, a mask of so many bytes and the size in the last.
    alignas(16) static constexpr auto kShapes = [] {
      std::array<std::array<uint8_t, 32>, kInline + 1> shapes{};
      for (uint8_t size = 0; auto& shape : shapes) {
        std::fill_n(shape.begin(), size, 0xFF);
        shape.back() = size++;
      }
      return shapes;
    }();
    if (size > kInline) [[unlikely]]
      return {size <= kLongest ? hash_bytes(text, size) : 0, kind << 60 | size};
    const uint8_t* const shape = kShapes[size].data();
    return std::bit_cast<CacheKey>((load<Halves>(text) & load<Halves>(shape)) | load<Halves>(shape + 16) |
                                   Halves{0, kind << 60});
  }
  // Its high bits are the well-mixed ones.
  uint64_t hash() const { return low * 0x9E3779B97F4A7C15 + high * 0xD6E8FEB86659FD93; }
  bool operator==(const CacheKey&) const = default;
};

// A key, then its ids, then the text if the key does not hold it. It takes as many of these as that needs.
struct alignas(32) CacheEntry {
  static constexpr uint32_t kInlineIds = 4;
  static constexpr uint32_t kMostIds = 0x7F, kHasText = 0x80;

  CacheKey key;
  uint32_t first_ids[kInlineIds];  // The top byte of the first is their count, plus kHasText.

  const uint8_t* body() const { return reinterpret_cast<const uint8_t*>(this) + sizeof key; }
  uint32_t shape() const { return first_ids[0] >> 24; }
  // How many of these it takes.
  size_t length() const { return length_of(shape() & kMostIds, shape() & kHasText ? uint8_t(key.high) : 0); }
  static constexpr size_t length_of(size_t ids, size_t text_size) {
    return (sizeof key + 4 * std::max<size_t>(ids, 1) + text_size - 1) / sizeof(CacheEntry) + 1;
  }
  // Writes kInlineIds.
  void copy_first_ids(uint32_t* out) const {
    using Ids = uint32_t __attribute__((vector_size(sizeof first_ids)));
    store(out, load<Ids>(first_ids) & Ids{0xFFFFFF, ~0u, ~0u, ~0u});
  }
  // Appends its ids, unless it is for another text with the same key.
  bool read(const uint8_t* text, uint32_t size, Buffer<uint32_t>& out) const {
    const uint32_t count = shape() & kMostIds;
    if (size > CacheKey::kInline && !same_bytes(body() + 4 * std::max(count, 1u), text, size)) return false;
    uint32_t* const ids = out.room(count);
    copy_first_ids(ids);
    for (uint32_t at = kInlineIds; at < count; at += kInlineIds)
      std::memcpy(ids + at, body() + 4 * at, sizeof first_ids);
    out.commit(ids + count);
    return true;
  }

 private:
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

// An open-addressed table of links, two to a bucket. A link is a tag from the hash above the number of an
// entry, or 0. Entry 0 matches no key.
struct CacheIndex {
  static constexpr int kNumberBits = 22;
  static constexpr uint32_t kNumbers = 1 << kNumberBits;

  std::atomic<uint64_t>* buckets;
  int shift;
  CacheEntry* entries;

  static uint32_t tag_of(uint64_t hash) { return (hash >> 10 | 1u << 31) & -kNumbers; }
  std::atomic<uint64_t>& bucket_of(uint64_t hash) const { return buckets[hash >> shift]; }
  // The key's entry is most likely this one: frequent keys come early, while their bucket has room. A link
  // with the right tag is the smaller once the tag is taken out.
  const CacheEntry* likely_entry(const std::atomic<uint64_t>& bucket, uint32_t tag) const {
    const uint64_t links = bucket.load(std::memory_order_acquire);
    const uint32_t number = std::min<uint32_t>(links ^ tag, links >> 32 ^ tag);
    return entries + (number & -uint32_t{number < kNumbers});
  }
};

// The entries that may be written now. The first are kept when the cache is full, and the others make way for
// a new window further on, because a thread may still be reading them.
//
//   | kept | gone | gone | window |      address space only      |
//
// Until the index is large, the arena is a small one that is all window, and growing copies its entries.
struct CacheWindow {
  // The memory from `passing` to `end` goes back to the system with the last table that links to it.
  CacheWindow(std::shared_ptr<const Pages> arena, size_t start, size_t passing, size_t end)
      : arena(std::move(arena)), passing(passing), end(end), used(start) {}
  ~CacheWindow() { arena->give_up(passing * sizeof(CacheEntry), end * sizeof(CacheEntry)); }

  const std::shared_ptr<const Pages> arena;
  const size_t passing, end;
  std::atomic<size_t> used;
};

struct CacheTable {
  CacheTable(size_t bucket_count, std::shared_ptr<CacheWindow> window,
             std::shared_ptr<const Pages> sightings = nullptr);
  CacheIndex index() const;

  Pages buckets;
  // For each bucket, a byte of the hash of a long text that was seen lately.
  std::shared_ptr<const Pages> sightings;
  size_t bucket_count;
  std::shared_ptr<CacheWindow> window;
  alignas(64) std::atomic<size_t> links = 0;
  // When there is no memory for the next table, so many texts are passed over before another try.
  std::atomic<int64_t> texts_to_skip = 0;
};

class Cache {
 public:
  // Three quarters of `bytes` are for entries, the rest for the index.
  explicit Cache(size_t bytes);
  // Grows at once to what `text_bytes` of text will probably need, which saves the steps in between.
  void expect(size_t text_bytes);

 private:
  friend class CacheView;
  std::shared_ptr<CacheTable> current();
  void replace(CacheTable& old, size_t bucket_count);
  size_t arena_entries(size_t bucket_count) const;
  std::shared_ptr<CacheTable> grown(const CacheTable& old, size_t bucket_count) const;
  std::shared_ptr<CacheTable> empty(size_t bucket_count) const;
  std::shared_ptr<CacheTable> relieved(const CacheTable& full) const;

  size_t most_buckets_;
  size_t most_entries_;  // In memory at one time.
  size_t kept_entries_;
  size_t most_arena_entries_;
  std::shared_ptr<CacheTable> table_;
  std::atomic<const CacheTable*> latest_;
};

// One thread's access to a cache for the length of a call.
class CacheView {
 public:
  explicit CacheView(Cache* cache);
  CacheView(const CacheView&) = delete;
  ~CacheView();
  explicit operator bool() const { return cache_; }

  // The index and its entries are good until `insert` moves the view on to another generation.
  const CacheIndex& index() const { return index_; }
  uint32_t generation() const { return generation_; }

  // Both are for texts up to kLongest. Copies the words to the end of `out`.
  bool find(CacheKey key, const uint8_t* text, uint32_t size, Buffer<uint32_t>& out) const;
  // Words have 24 bits.
  void insert(CacheKey key, const uint8_t* text, uint32_t size, std::span<const uint32_t> words);

  // Most long texts never come again, so one earns its place by being seen twice.
  bool is_worth_keeping(CacheKey key, uint32_t size) const {
    if (size <= kLongestKeptAtOnce) return true;
    std::atomic<uint8_t>& seen = table_->sightings->as<std::atomic<uint8_t>>()[key.low >> index_.shift];
    const uint8_t mark = key.low, before = seen.load(std::memory_order_relaxed);
    seen.store(mark, std::memory_order_relaxed);
    return before == mark;
  }

 private:
  static constexpr uint32_t kLongestKeptAtOnce = 24;

  void follow();
  bool reserve(size_t entries);

  Cache* cache_;
  std::shared_ptr<CacheTable> table_;
  CacheIndex index_{};
  uint32_t generation_ = 0;
  // Shared counters are touched in bulk, because threads would fight over their cache lines.
  uint32_t uncounted_ = 0;
  size_t reserved_start_ = 0, reserved_end_ = 0, next_reservation_ = 0;
};

}  // namespace tokenloom
