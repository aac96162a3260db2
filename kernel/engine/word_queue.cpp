#include "engine/word_queue.hpp"

namespace tokenloom {

void WordQueue::remember(CacheKey key, std::span<const uint8_t> text, Word word, const Buffer<uint32_t>& ids,
                         CacheView& cache) {
  if (words_.empty() || words_.end()[-1].first < word.first)
    return cache.insert(key, text.data(), text.size(), {ids.data() + word.first, word.size});
  entries_.push({key, word, static_cast<uint32_t>(text.size())});
  if (text.size() > CacheKey::kInline) texts_.append(text);
}

void WordQueue::flush(Buffer<uint32_t>& ids, CacheView& cache) {
  const uint8_t* text = texts_.data();
  for (const auto& [key, word, text_size] : entries_) {
    uint32_t* const kept = kept_.reset(word.size);
    const uint32_t count = close_gaps(ids.data() + word.first, word.size, kept) - kept;
    cache.insert(key, text, text_size, {kept, count});
    if (text_size > CacheKey::kInline) text += text_size;
  }
  uint32_t* to = ids.data() + words_[0].first;
  for (const Word& word : words_) {
    const uint32_t* const end = ids.data() + word.first + word.size;
    const uint32_t* const next = &word + 1 == words_.end() ? ids.end() : ids.data() + (&word)[1].first;
    to = std::copy(end, next, close_gaps(ids.data() + word.first, word.size, to));
  }
  ids.commit(to);
  clear();
}

void WordQueue::clear() {
  words_.clear();
  entries_.clear();
  texts_.clear();
  cells_ = open_entries = 0;
}

}  // namespace tokenloom
