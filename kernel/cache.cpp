#include "cache.hpp"

#include "pool.hpp"

namespace tokenloom {
namespace {

constexpr size_t kFirstSlots = 1 << 12;
constexpr size_t kGrowth = 4;
constexpr size_t kTextBytesPerSlot = 48;
constexpr size_t kLongestProbe = 16;
constexpr uint32_t kCountEvery = 32;
constexpr size_t kLargestReservation = 1024;

size_t words_for(uint32_t size) { return size > CacheKey::kInline ? (size + 3) / 4 : 0; }

CacheView::Lines lines_of(const CacheTable& table) {
  return {table.pages.as<CacheSlot>(), table.slot_count - 2};
}

CacheSlot& probed(CacheView::Lines lines, uint64_t hash, size_t step) {
  return lines.slots[((hash & lines.mask) + step) & (lines.mask | 1)];
}

// A key that finds no free slot nearby is not stored. One stored twice in a race is harmless.
bool publish(CacheView::Lines lines, CacheKey key, const uint32_t* words, bool is_shared) {
  const uint64_t hash = key.hash();
  for (size_t step = 0; step < kLongestProbe; ++step) {
    CacheSlot& slot = probed(lines, hash, step);
    uint64_t seen = slot.high.load(std::memory_order_relaxed);
    if (seen == key.high && slot.low.load(std::memory_order_relaxed) == key.low) break;
    if (seen || (is_shared && !slot.high.compare_exchange_strong(seen, CacheSlot::kClaimed))) continue;
    std::memcpy(slot.words, words, sizeof slot.words);
    slot.low.store(key.low, std::memory_order_relaxed);
    slot.high.store(key.high, std::memory_order_release);
    return true;
  }
  return false;
}

std::shared_ptr<CacheTable> grown(const CacheTable& old, size_t slot_count) {
  auto table = std::make_shared<CacheTable>(slot_count, old.arena);
  size_t used = 0;
  for (const CacheSlot& slot : std::span(old.pages.as<CacheSlot>(), old.slot_count)) {
    const uint64_t high = slot.high.load(std::memory_order_acquire);
    if (high <= CacheSlot::kClaimed) continue;
    used += publish(lines_of(*table), {slot.low.load(std::memory_order_relaxed), high}, slot.words, false);
  }
  table->used = used;
  return table;
}

}  // namespace

Cache::Cache(size_t bytes)
    : most_slots_(std::bit_floor(std::max<size_t>(bytes / 2 / sizeof(CacheSlot), 2))),
      arena_bytes_(std::min<size_t>(bytes / 2, UINT32_MAX)),
      table_(std::make_shared<CacheTable>(std::min(kFirstSlots, most_slots_),
                                          std::make_shared<CacheTable::Arena>(arena_bytes_))),
      latest_(table_.get()) {}

std::shared_ptr<CacheTable> Cache::current() {
  const std::lock_guard lock(fork_safe_mutex());
  return table_;
}

void Cache::expect(size_t text_bytes) {
  const size_t wanted = std::min(std::bit_ceil(text_bytes / kTextBytesPerSlot), most_slots_ / 2);
  if (wanted <= kFirstSlots) return;
  const auto table = current();
  if (wanted > table->slot_count) replace(*table, wanted);
}

// At the same size the new table starts empty: what is frequent comes back at once.
void Cache::replace(const CacheTable& old, size_t slot_count) {
  const std::lock_guard lock(fork_safe_mutex());
  if (table_.get() != &old) return;
  table_ = slot_count > old.slot_count
               ? grown(old, slot_count)
               : std::make_shared<CacheTable>(slot_count, std::make_shared<CacheTable::Arena>(arena_bytes_));
  latest_.store(table_.get(), std::memory_order_relaxed);
}

CacheView::CacheView(Cache* cache) : cache_(cache) {
  if (cache_) follow();
}

CacheView::~CacheView() {
  if (uncounted_) table_->used += uncounted_;
}

void CacheView::follow() {
  table_ = cache_->current();
  lines_ = lines_of(*table_);
  reserved_start_ = reserved_end_ = uncounted_ = 0;
}

bool CacheView::find(CacheKey key, const uint8_t* text, uint32_t size, Buffer<uint32_t>& out,
                     size_t& dropped) const {
  const uint64_t hash = key.hash();
  for (size_t step = 0; step < kLongestProbe; ++step) {
    const CacheSlot& slot = probed(lines_, hash, step);
    const uint64_t high = slot.high.load(std::memory_order_acquire);
    if (!high) return false;
    if (high != key.high || slot.low.load(std::memory_order_relaxed) != key.low) continue;
    if (slot.count() != CacheSlot::kSpilled) {
      uint32_t* ids = out.room(CacheSlot::kInlineIds);
      std::memcpy(ids, slot.words, sizeof slot.words);
      ids[3] = slot.words[3] & 0xFFFFFF;
      out.commit(ids + slot.count());
      return true;
    }
    const uint32_t* spilled = table_->arena->pages.as<uint32_t>() + slot.words[0];
    if (words_for(size) && std::memcmp(spilled, text, size) != 0) continue;
    out.append(spilled + words_for(size), slot.words[1]);
    dropped += slot.words[2];
    return true;
  }
  return false;
}

uint32_t* CacheView::reserve(size_t words) {
  CacheTable::Arena& arena = *table_->arena;
  if (reserved_end_ - reserved_start_ < words) {
    const size_t taken = std::max(words, next_reservation_);
    next_reservation_ = std::min(2 * taken, kLargestReservation);
    const size_t start = arena.used.fetch_add(taken, std::memory_order_relaxed);
    if (start + taken > arena.capacity) return nullptr;
    reserved_start_ = start;
    reserved_end_ = start + taken;
  }
  return arena.pages.as<uint32_t>() + std::exchange(reserved_start_, reserved_start_ + words);
}

void CacheView::insert(CacheKey key, const uint8_t* text, uint32_t size, Entry entry) {
  if (cache_->latest_.load(std::memory_order_relaxed) != table_.get()) follow();
  uint32_t words[4] = {};
  if (size <= CacheKey::kInline && entry.count <= CacheSlot::kInlineIds && !entry.dropped) {
    for (uint32_t index = 0; index < entry.count; ++index) words[index] = entry.words[index];
    words[3] |= entry.count << 24;
  } else if (uint32_t* spilled = reserve(words_for(size) + entry.count)) {
    if (words_for(size)) std::memcpy(spilled, text, size);
    std::copy_n(entry.words, entry.count, spilled + words_for(size));
    words[0] = spilled - table_->arena->pages.as<uint32_t>();
    words[1] = entry.count;
    words[2] = entry.dropped;
    words[3] = CacheSlot::kSpilled << 24;
  } else {
    next_reservation_ = 0;
    cache_->replace(*table_, table_->slot_count);
    return follow();
  }
  const bool is_first = uncounted_ == 0;
  publish(lines_, key, words, true);
  if (++uncounted_ == kCountEvery) table_->used += std::exchange(uncounted_, 0);
  if (is_first && table_->used.load(std::memory_order_relaxed) > table_->slot_count * 5 / 8) {
    cache_->replace(*table_, std::min(table_->slot_count * kGrowth, cache_->most_slots_));
    follow();
  }
}

}  // namespace tokenloom
