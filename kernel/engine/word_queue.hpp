// Work that is put off until there is enough of it. A new word costs a model a chain of reads from tables
// that no processor cache holds, so it is much quicker to take many words one step at a time.
//
//   ids when put off   464 | t e a s | 290 | c u p | 13
//   finished           464 | 8887 _ _ 82 | 290 | 6508 _ _ | 13
//   flushed            464 8887 82 290 6508 13
#pragma once

#include <array>

#include "base/ids.hpp"
#include "engine/cache.hpp"
#include "simd/backend.hpp"

namespace tokenloom {

class WordQueue {
 public:
  std::span<const Word> words() const { return words_.view(); }
  void add(Word word) {
    words_.push(word);
    cells_ += word.size;
    gaps_until_ = word.first + word.size;
  }
  // Flushing moves ids, so it has to wait while the cache is owed an entry that is still being made.
  bool is_due() const { return (words_.size() >= kEnoughWords || cells_ >= kEnoughCells) && !open_entries; }
  // Sets `end` to the number of ids so far, and corrects it when they are flushed.
  void note_end(int64_t& end, const Buffer<uint32_t>& ids) {
    end = ids.size();
    if (!words_.empty()) ends_.push(&end);
  }

  // Gives the cache the ids of `word`, which are at the end of `ids`, as soon as they are known.
  void remember(CacheKey key, std::span<const uint8_t> text, Word word, const Buffer<uint32_t>& ids,
                CacheView& cache) {
    if (gaps_until_ <= word.first)
      return cache.insert(key, text.data(), text.size(), {ids.data() + word.first, word.size});
    recent(key) = entries_.size();
    entries_.push({key, word, static_cast<uint32_t>(text.size()), static_cast<uint32_t>(texts_.size())});
    if (text.size() > CacheKey::kInline) texts_.append(text);
  }
  // A new word tends to come again at once. If the cache is still waiting for it, this appends cells that
  // will get the same ids.
  bool repeat(CacheKey key, std::span<const uint8_t> text, Buffer<uint32_t>& ids) {
    const size_t number = recent(key);
    if (number >= entries_.size() || entries_[number].key != key) return false;
    const Entry& entry = entries_[number];
    if (text.size() > CacheKey::kInline &&
        !CacheIndex::same_bytes(texts_.data() + entry.text_start, text.data(), text.size())) {
      return false;
    }
    repeats_.push({entry.word, ids.size()});
    ids.commit(ids.room(entry.word.size) + entry.word.size);
    gaps_until_ = ids.size();
    cells_ += entry.word.size;
    return true;
  }
  // After the model has finished the words.
  void flush(Buffer<uint32_t>& ids, CacheView& cache, const simd::Backend& simd);
  void clear();

  uint32_t open_entries = 0;

 private:
  static constexpr size_t kEnoughWords = Word::kMostAtOnce - 4, kEnoughCells = 3072;

  struct Entry {
    CacheKey key;
    Word word;
    uint32_t text_size, text_start;
  };
  struct Repeat {
    Word original;
    size_t first;
  };
  uint8_t& recent(CacheKey key) {
    if (recent_.empty()) recent_.fill(512, 0);
    return recent_[key.hash() >> 23];
  }

  Buffer<Word> words_;
  size_t cells_ = 0, gaps_until_ = 0;
  Buffer<Entry> entries_;
  Buffer<uint8_t> texts_;   // Of the entries, end to end, where the key does not hold them.
  Buffer<uint8_t> recent_;  // By hash, the number of the entry that may have it.
  Buffer<Repeat> repeats_;
  Buffer<int64_t*> ends_;
  Buffer<uint32_t> kept_;
};

}  // namespace tokenloom
