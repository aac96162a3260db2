#include "engine/cache.hpp"

#include "base/thread_pool.hpp"

namespace tokenloom {
namespace {

constexpr size_t kBucketBytes = CacheKey::kBucketBytes;
constexpr size_t kFirstBuckets = 1 << 11;
constexpr size_t kGrowth = 4;
constexpr size_t kTextBytesPerBucket = 160;
constexpr uint32_t kCountEvery = 32;
constexpr size_t kMostIds = 256;
constexpr size_t kLargestReservation = 1024;
constexpr int64_t kTextsBetweenTries = 1 << 16;
// A text that spills little never touches a huge page for it.
constexpr size_t kSmallStartBytes = 256 << 10;

size_t spilled_text_size(uint64_t high) { return high >> 63 ? 0 : static_cast<uint32_t>(high); }

// Null for a key that is there already, or finds no room nearby.
CacheSlot* claim(const CacheIndex& index, CacheKey key) {
  CacheSlot* slot = index.bucket_of(key);
  for (const auto* const end = slot + CacheIndex::kLongestProbe; slot < end; ++slot) {
    uint64_t high = slot->high.load(std::memory_order_relaxed);
    if (high == CacheSlot::kFree &&
        slot->high.compare_exchange_strong(high, CacheSlot::kClaimed, std::memory_order_relaxed)) {
      return slot;
    }
    if (slot->holds(key)) break;
  }
  return nullptr;
}

void publish(CacheSlot& slot, CacheKey key) {
  slot.low.store(key.low, std::memory_order_relaxed);
  slot.high.store(key.high, std::memory_order_release);
}

// Keys are in the order of their hashes, so both tables are passed from end to end. Threads may still be
// writing to the old one.
void copy_entries(const CacheTable& old, CacheTable& table) {
  constexpr size_t kAtOnce = 256;
  const CacheIndex from = old.index(), to = table.index();
  const size_t slot_count = 2 * old.bucket_count + CacheIndex::kLongestProbe;
  size_t used_slots = 0, used_arena = 0;
  for (size_t first = 0; first < slot_count; first += kAtOnce) {
    const CacheSlot* finished[kAtOnce];
    size_t count = 0;
    for (const CacheSlot& slot : std::span(from.slots + first, std::min(kAtOnce, slot_count - first))) {
      finished[count] = &slot;
      count += slot.high.load(std::memory_order_acquire) > CacheSlot::kClaimed;
    }
    for (const CacheSlot* slot : std::span(finished, count))
      __builtin_prefetch(from.arena + slot->ids[0] * slot->is_spilled());
    for (const CacheSlot* slot : std::span(finished, count)) {
      const CacheKey key{slot->low.load(std::memory_order_relaxed),
                         slot->high.load(std::memory_order_relaxed)};
      CacheSlot* const copy = claim(to, key);
      if (!copy) continue;
      std::ranges::copy(slot->ids, copy->ids);
      if (slot->is_spilled()) {
        const size_t size = CacheIndex::spilled_size(slot->ids[1], spilled_text_size(key.high));
        std::copy_n(from.arena + slot->ids[0], size, to.arena + used_arena);
        copy->ids[0] = std::exchange(used_arena, used_arena + size);
      }
      publish(*copy, key);
      ++used_slots;
    }
  }
  table.used_slots = used_slots;
  table.used_arena = used_arena;
}

}  // namespace

CacheTable::CacheTable(size_t bucket_count, size_t arena_size)
    : bucket_count(bucket_count),
      arena_size(arena_size),
      slots(bucket_count * kBucketBytes + CacheIndex::kLongestProbe * sizeof(CacheSlot)),
      arena(arena_size * sizeof(uint32_t), kSmallStartBytes),
      sightings(bucket_count) {}

CacheIndex CacheTable::index() const {
  return {slots.as<CacheSlot>(), arena.as<uint32_t>(), 32 - std::countr_zero(bucket_count)};
}

Cache::Cache(size_t bytes)
    : most_buckets_(std::bit_floor(std::clamp<size_t>(bytes / 2 / kBucketBytes, 2 * kGrowth, 1 << 26))),
      table_(empty(kFirstBuckets)),
      latest_(table_.get()) {}

std::shared_ptr<CacheTable> Cache::current() {
  static std::atomic<size_t> threads = 0;
  static thread_local size_t thread_number = 0;
  if (!thread_number) thread_number = ++threads;
  const size_t shard = thread_number % handles_.size();
  if (const std::lock_guard lock(fork_safe_mutex(shard)); handles_[shard]) return handles_[shard];

  struct alignas(64) Owner {
    std::shared_ptr<CacheTable> table;
  };
  const std::lock_guard lock(fork_safe_mutex()), shard_lock(fork_safe_mutex(shard));
  try {
    return handles_[shard] = {std::make_shared<Owner>(Owner{table_}), table_.get()};
  } catch (const std::bad_alloc&) {
    return table_;
  }
}

void Cache::expect(size_t text_bytes) {
  const size_t wanted = std::min(text_bytes / kTextBytesPerBucket, most_buckets_ / kGrowth);
  if (wanted <= kFirstBuckets) return;
  const auto table = current();
  if (wanted > table->bucket_count) replace(*table, wanted);
}

// The smallest table that has so many buckets. Small ones grow fourfold and the last two twofold, since fresh
// memory is dear. Only the largest has the largest arena, so that it fits the limit beside the one before.
std::shared_ptr<CacheTable> Cache::empty(size_t wanted_buckets) const {
  size_t count = most_buckets_;
  for (const size_t smaller : {most_buckets_ / 2, most_buckets_ / 4})
    count = smaller >= wanted_buckets ? smaller : count;
  while (count / kGrowth >= wanted_buckets) count /= kGrowth;
  const size_t arena_buckets = count == most_buckets_ ? count / 2 : std::min(count, most_buckets_ / 4);
  // A sixteenth is left for the sightings.
  return std::make_shared<CacheTable>(count, arena_buckets * (kBucketBytes * 15 / 16) / sizeof(uint32_t));
}

// After the largest table the cache starts over: frequent texts are soon back, and it follows a change of
// language. Without the memory for a new table, the old one stays as it is.
void Cache::replace(CacheTable& old, size_t wanted_buckets) {
  const std::lock_guard lock(fork_safe_mutex());
  if (table_.get() != &old) return;
  const bool starts_over = old.bucket_count == most_buckets_;
  try {
    auto table = empty(starts_over ? most_buckets_ / kGrowth : wanted_buckets);
    if (!can_spare(0)) throw std::bad_alloc();
    if (!starts_over) copy_entries(old, *table);
    table_ = std::move(table);
    for (size_t shard = 0; shard < handles_.size(); ++shard) {
      const std::lock_guard shard_lock(fork_safe_mutex(shard));
      handles_[shard].reset();
    }
    latest_.store(table_.get(), std::memory_order_relaxed);
  } catch (const std::bad_alloc&) {
    old.texts_to_skip = kTextsBetweenTries;
  }
}

CacheView::CacheView(Cache* cache) : cache_(cache) {
  if (cache_) follow();
}

CacheView::~CacheView() {
  if (uncounted_) table_->used_slots += uncounted_;
}

void CacheView::follow() {
  table_ = cache_->current();
  index_ = table_->index();
  ++generation_;
  reserved_start_ = reserved_end_ = next_reservation_ = uncounted_ = 0;
}

void CacheView::move_on() {
  const bool needs_arena = table_->used_arena.load(std::memory_order_relaxed) > table_->arena_size;
  cache_->replace(*table_, table_->bucket_count * (needs_arena ? kGrowth : 2));
  follow();
}

bool CacheView::reserve(size_t words) {
  if (reserved_end_ - reserved_start_ >= words) return true;
  const size_t taken = std::max(words, next_reservation_);
  next_reservation_ = std::min(2 * taken, kLargestReservation);
  reserved_start_ = table_->used_arena.fetch_add(taken, std::memory_order_relaxed);
  reserved_end_ = reserved_start_ + taken;
  return reserved_end_ <= table_->arena_size;
}

void CacheView::insert(CacheKey key, const uint8_t* text, uint32_t size, std::span<const uint32_t> words) {
  if (words.size() > kMostIds) return;
  if (cache_->latest_.load(std::memory_order_relaxed) != table_.get()) follow();
  if (table_->texts_to_skip.load(std::memory_order_relaxed) > 0) [[unlikely]] {
    --table_->texts_to_skip;
    return;
  }
  const size_t text_size = spilled_text_size(key.high);
  const bool spills = (size > CacheKey::kInline) | (words.size() > CacheSlot::kInlineIds);
  const size_t spilled_size = spills * CacheIndex::spilled_size(words.size(), text_size);
  if (!reserve(spilled_size)) return move_on();
  if (CacheSlot* const slot = claim(index_, key)) {
    uint32_t& last = slot->ids[CacheSlot::kInlineIds - 1];
    if (spills) {
      uint32_t* const spilled = index_.arena + reserved_start_;
      std::copy_n(text, text_size, reinterpret_cast<uint8_t*>(std::ranges::copy(words, spilled).out));
      slot->ids[0] = std::exchange(reserved_start_, reserved_start_ + spilled_size);
      slot->ids[1] = words.size();
      last = uint32_t{CacheSlot::kSpilled} << 24;
    } else {
      if (words.data()) std::memcpy(slot->ids, words.data(), sizeof slot->ids);
      last = (last & 0xFFFFFF) | (sizeof slot->ids - words.size_bytes()) << 24;
    }
    publish(*slot, key);
  }

  const bool is_first = uncounted_ == 0;
  if (++uncounted_ == kCountEvery) table_->used_slots += std::exchange(uncounted_, 0);
  if (is_first && table_->used_slots.load(std::memory_order_relaxed) > table_->bucket_count * 3 / 2)
    move_on();
}

}  // namespace tokenloom
