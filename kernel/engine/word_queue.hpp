// Work that is put off until there is enough of it. A new word costs a model a chain of reads from tables
// that no processor cache holds, so it is much quicker to take many words one step at a time.
//
//   ids when put off   464 | t e a s | 290 | c u p | 13
//   finished           464 | 8887 _ _ 82 | 290 | 6508 _ _ | 13
//   flushed            464 8887 82 290 6508 13
#pragma once

#include "base/ids.hpp"
#include "engine/cache.hpp"

namespace tokenloom {

// Slots of a run's ids. While it is unfinished they hold the model's input; then its ids, and kNoId.
struct Word {
  size_t first;
  uint32_t size;
};

class WordQueue {
 public:
  static constexpr size_t kMostWords = 64;  // That a model is given at a time.

  std::span<const Word> words() const { return words_.view(); }
  void add(Word word) {
    words_.push(word);
    cells_ += word.size;
  }
  // Flushing moves ids, so it has to wait while the cache is owed an entry that is still being made.
  bool is_due() const { return (words_.size() >= kEnoughWords || cells_ >= kEnoughCells) && !open_entries; }

  // Gives the cache the ids of `word`, which are at the end of `ids`, as soon as they are known.
  void remember(CacheKey key, std::span<const uint8_t> text, Word word, const Buffer<uint32_t>& ids,
                CacheView& cache);
  // After the model has finished the words.
  void flush(Buffer<uint32_t>& ids, CacheView& cache);
  void clear();

  uint32_t open_entries = 0;

 private:
  static constexpr size_t kEnoughWords = 48, kEnoughCells = 1024;

  struct Entry {
    CacheKey key;
    Word word;
    uint32_t text_size;
  };

  Buffer<Word> words_;
  size_t cells_ = 0;
  Buffer<Entry> entries_;
  Buffer<uint8_t> texts_;  // Of the entries, end to end, where the key does not hold them.
  Buffer<uint32_t> kept_;
};

}  // namespace tokenloom
