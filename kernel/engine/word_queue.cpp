#include "engine/word_queue.hpp"

namespace tokenloom {

void WordQueue::flush(Buffer<uint32_t>& ids, CacheView& cache, const simd::Backend& simd) {
  for (const Entry& entry : entries_) __builtin_prefetch(cache.index().bucket_of(entry.key));
  for (const auto [original, first] : repeats_)
    std::copy_n(ids.data() + original.first, original.size, ids.data() + first);
  for (const auto& [key, word, text_size, text_start] : entries_) {
    uint32_t* const kept = kept_.reset(word.size);
    const uint32_t* const end = simd.close_gaps(ids.data() + word.first, word.size, kept);
    cache.insert(key, texts_.data() + text_start, text_size, {kept, end});
  }
  uint32_t *from = ids.data() + words_[0].first, *to = from;
  const auto close_gaps_until = [&](uint32_t* end) {
    const auto overwritten = load<std::array<uint32_t, 16>>(end);
    to = simd.close_gaps(from, end - from, to);
    store(from = end, overwritten);
  };
  for (int64_t* const end : ends_) {
    close_gaps_until(ids.data() + *end);
    *end = to - ids.data();
  }
  close_gaps_until(ids.end());
  ids.commit(to);
  clear();
}

void WordQueue::clear() {
  words_.clear();
  entries_.clear();
  texts_.clear();
  repeats_.clear();
  ends_.clear();
  cells_ = gaps_until_ = open_entries = 0;
}

}  // namespace tokenloom
