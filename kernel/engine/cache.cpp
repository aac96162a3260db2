#include "engine/cache.hpp"

#include "base/thread_pool.hpp"

namespace tokenloom {
namespace {

constexpr size_t kFirstCells = 1 << 12;
constexpr size_t kGrowth = 4;
constexpr size_t kTextBytesPerCell = 80;
constexpr size_t kLongestProbe = 8;
constexpr uint32_t kCountEvery = 32;
constexpr size_t kLargestReservation = 128;
constexpr size_t kMostWindows = 16;
constexpr size_t kEntriesPerCell = 4;
constexpr int64_t kTextsBetweenTries = 1 << 16;
constexpr size_t kLongestEntry = CacheEntry::length_of(CacheEntry::kMostIds, CacheKey::kLongest);
// A tokenizer that sees little text never touches a huge page.
constexpr size_t kSmallStartBytes = 256 << 10;

std::atomic<uint64_t>& probed(const CacheIndex& index, uint64_t hash, size_t step) {
  return index.buckets[((hash >> index.shift) + step) & UINT64_MAX >> index.shift];
}

const CacheEntry* entry_if(const CacheIndex& index, uint32_t link, uint32_t tag, CacheKey key) {
  const uint32_t number = link ^ tag;
  return number < CacheIndex::kNumbers && index.entries[number].key == key ? index.entries + number : nullptr;
}

// A key that is there already, or finds no room nearby, is not linked.
bool publish(const CacheIndex& index, uint32_t number) {
  const CacheKey key = index.entries[number].key;
  const uint64_t hash = key.hash(), tag = CacheIndex::tag_of(hash);
  for (size_t step = 0; step < kLongestProbe; ++step) {
    std::atomic<uint64_t>& bucket = probed(index, hash, step);
    for (uint64_t links = bucket.load(std::memory_order_acquire);;) {
      if (entry_if(index, links, tag, key) || entry_if(index, links >> 32, tag, key)) return false;
      if (links >> 32) break;
      if (bucket.compare_exchange_weak(links, links << 32 | tag | number, std::memory_order_acq_rel))
        return true;
    }
  }
  return false;
}

// A bit for each entry. These are finished, while a thread may still be writing any other.
std::vector<uint64_t> linked_entries(const CacheTable& table) {
  std::vector<uint64_t> is_linked(table.window->end / 64 + 1);
  for (const auto& bucket : std::span(table.index().buckets, table.bucket_count)) {
    const uint64_t links = bucket.load(std::memory_order_acquire);
    for (const uint32_t number : {links % CacheIndex::kNumbers, (links >> 32) % CacheIndex::kNumbers})
      is_linked[number / 64] |= uint64_t{number != 0} << number % 64;
  }
  return is_linked;
}

}  // namespace

CacheTable::CacheTable(size_t bucket_count, std::shared_ptr<CacheWindow> window,
                       std::shared_ptr<const Pages> sightings)
    : buckets(bucket_count * sizeof(uint64_t)),
      sightings(sightings ? std::move(sightings) : std::make_shared<const Pages>(bucket_count)),
      bucket_count(bucket_count),
      window(std::move(window)) {}

CacheIndex CacheTable::index() const {
  return {buckets.as<std::atomic<uint64_t>>(), 64 - std::countr_zero(bucket_count),
          window->arena->as<CacheEntry>()};
}

Cache::Cache(size_t bytes)
    : most_buckets_(std::bit_floor(std::max<size_t>(bytes / 4 / (sizeof(uint64_t) + 1), 2))),
      most_entries_(std::clamp<size_t>(bytes / 4 * 3 / sizeof(CacheEntry), 1, CacheIndex::kNumbers)),
      kept_entries_(std::min(most_entries_, most_buckets_) / 4 * 3),
      most_arena_entries_(std::min<size_t>(kept_entries_ + kMostWindows * (most_entries_ - kept_entries_),
                                           CacheIndex::kNumbers)),
      table_(empty(std::min(kFirstCells, most_buckets_))),
      latest_(table_.get()) {}

std::shared_ptr<CacheTable> Cache::current() {
  const std::lock_guard lock(fork_safe_mutex());
  return table_;
}

void Cache::expect(size_t text_bytes) {
  const size_t wanted = std::min(std::bit_ceil(text_bytes / kTextBytesPerCell), most_buckets_ / 4);
  if (wanted <= kFirstCells) return;
  const auto table = current();
  if (wanted > table->bucket_count) replace(*table, wanted);
}

// At the same size, room is made for entries. Without the memory for that, the table stays as it is.
void Cache::replace(CacheTable& old, size_t bucket_count) {
  const std::lock_guard lock(fork_safe_mutex());
  if (table_.get() != &old) return;
  if (bucket_count == old.bucket_count && arena_entries(bucket_count) < most_arena_entries_)
    bucket_count *= kGrowth;
  try {
    table_ = bucket_count > old.bucket_count ? grown(old, bucket_count) : relieved(old);
    latest_.store(table_.get(), std::memory_order_relaxed);
  } catch (const std::bad_alloc&) {
    old.texts_to_skip = kTextsBetweenTries;
  }
}

// The last arena is taken early enough that there is never much to copy.
size_t Cache::arena_entries(size_t bucket_count) const {
  if (bucket_count * kGrowth >= most_buckets_) return most_arena_entries_;
  return std::min(kSmallStartBytes / sizeof(CacheEntry) + kEntriesPerCell * bucket_count, most_entries_);
}

std::shared_ptr<CacheTable> Cache::empty(size_t bucket_count) const {
  const size_t size = arena_entries(bucket_count);
  auto arena = std::make_shared<const Pages>(size * sizeof(CacheEntry), kSmallStartBytes);
  return std::make_shared<CacheTable>(
      bucket_count, std::make_shared<CacheWindow>(std::move(arena), 1, kept_entries_ + kLongestEntry,
                                                  std::min(size, most_entries_)));
}

// Linking in the order of arrival reads the entries end to end, and gives frequent keys their own buckets.
std::shared_ptr<CacheTable> Cache::grown(const CacheTable& old, size_t bucket_count) const {
  const bool moves = arena_entries(old.bucket_count) < most_arena_entries_;
  if (!can_spare(bucket_count * sizeof(uint64_t) + moves * arena_entries(bucket_count) * sizeof(CacheEntry)))
    throw std::bad_alloc();
  const std::vector<uint64_t> is_linked = linked_entries(old);
  auto table = moves ? empty(bucket_count) : std::make_shared<CacheTable>(bucket_count, old.window);
  const CacheIndex index = table->index();
  const CacheEntry* const old_entries = old.index().entries;
  size_t links = 0, used = 1;
  for (size_t word = 0; word < is_linked.size(); ++word) {
    for (uint64_t bits = is_linked[word]; bits; bits &= bits - 1) {
      size_t number = 64 * word + std::countr_zero(bits);
      if (moves) {
        const size_t length = old_entries[number].length();
        std::copy_n(old_entries + number, length, index.entries + used);
        number = std::exchange(used, used + length);
      }
      links += publish(index, number);
    }
  }
  if (moves) table->window->used = used;
  table->links = links;
  return table;
}

// What came early is mostly what is frequent. But the text may change its language, so after the last window
// the cache starts over.
std::shared_ptr<CacheTable> Cache::relieved(const CacheTable& full) const {
  const size_t start = full.window->end, size = most_entries_ - kept_entries_;
  if (start + size / 2 >= most_arena_entries_) return empty(full.bucket_count);
  auto table =
      std::make_shared<CacheTable>(full.bucket_count,
                                   std::make_shared<CacheWindow>(full.window->arena, start, start,
                                                                 std::min(start + size, most_arena_entries_)),
                                   full.sightings);
  // Links stay in their buckets. One that now lies behind a bucket with room is not found, which costs a
  // miss.
  const std::atomic<uint64_t>* const old_buckets = full.index().buckets;
  std::atomic<uint64_t>* const buckets = table->index().buckets;
  size_t count = 0;
  for (size_t bucket = 0; bucket < full.bucket_count; ++bucket) {
    const uint64_t links = old_buckets[bucket].load(std::memory_order_acquire);
    uint64_t kept = 0;
    for (const uint32_t link : {uint32_t(links >> 32), uint32_t(links)}) {
      const uint32_t is_kept = link % CacheIndex::kNumbers - size_t{1} < kept_entries_;
      kept = kept << 32 * is_kept | (link & -is_kept);
      count += is_kept;
    }
    buckets[bucket].store(kept, std::memory_order_relaxed);
    // So there are never two whole indexes. A thread that still reads the old one finds empty buckets.
    if (const size_t copied = (bucket + 1) * sizeof links; copied % kHugePage == 0)
      full.buckets.give_up(copied - kHugePage, copied);
  }
  table->links = count;
  return table;
}

CacheView::CacheView(Cache* cache) : cache_(cache) {
  if (cache_) follow();
}

CacheView::~CacheView() {
  if (uncounted_) table_->links += uncounted_;
}

void CacheView::follow() {
  table_ = cache_->current();
  index_ = table_->index();
  ++generation_;
  reserved_start_ = reserved_end_ = uncounted_ = 0;
}

bool CacheView::find(CacheKey key, const uint8_t* text, uint32_t size, Buffer<uint32_t>& out) const {
  const uint64_t hash = key.hash();
  const uint32_t tag = CacheIndex::tag_of(hash);
  for (size_t step = 0; step < kLongestProbe; ++step) {
    const uint64_t links = probed(index_, hash, step).load(std::memory_order_acquire);
    if (const CacheEntry* entry = entry_if(index_, links, tag, key)) return entry->read(text, size, out);
    if (!(links >> 32)) break;
    if (const CacheEntry* entry = entry_if(index_, links >> 32, tag, key))
      return entry->read(text, size, out);
  }
  return false;
}

bool CacheView::reserve(size_t entries) {
  if (reserved_end_ - reserved_start_ >= entries) return true;
  const size_t taken = std::max(entries, next_reservation_);
  next_reservation_ = std::min(2 * taken, kLargestReservation);
  reserved_start_ = table_->window->used.fetch_add(taken, std::memory_order_relaxed);
  reserved_end_ = reserved_start_ + taken;
  return reserved_end_ <= table_->window->end;
}

void CacheView::insert(CacheKey key, const uint8_t* text, uint32_t size, std::span<const uint32_t> words) {
  if (words.size() > CacheEntry::kMostIds) return;
  if (cache_->latest_.load(std::memory_order_relaxed) != table_.get()) follow();
  if (table_->texts_to_skip.load(std::memory_order_relaxed) > 0) [[unlikely]] {
    --table_->texts_to_skip;
    return;
  }
  const size_t text_size = size > CacheKey::kInline ? size : 0;
  const size_t text_start = sizeof key + std::max<size_t>(words.size_bytes(), 4);
  const size_t entries = CacheEntry::length_of(words.size(), text_size);
  if (!reserve(entries)) {
    next_reservation_ = 0;
    cache_->replace(*table_, table_->bucket_count);
    return follow();
  }
  CacheEntry& entry = index_.entries[reserved_start_] = {key, {}};
  auto* const bytes = reinterpret_cast<uint8_t*>(&entry);
  for (size_t at = 0; at < words.size(); ++at) store(bytes + sizeof key + 4 * at, words[at]);
  if (text_size) std::memcpy(bytes + text_start, text, text_size);
  entry.first_ids[0] |= (words.size() + (text_size ? CacheEntry::kHasText : 0)) << 24;
  if (!publish(index_, reserved_start_)) return;
  reserved_start_ += entries;

  const bool is_first = uncounted_ == 0;
  if (++uncounted_ == kCountEvery) table_->links += std::exchange(uncounted_, 0);
  if (is_first && table_->links.load(std::memory_order_relaxed) > table_->bucket_count) {
    cache_->replace(*table_, std::min(table_->bucket_count * kGrowth, cache_->most_buckets_));
    follow();
  }
}

}  // namespace tokenloom
