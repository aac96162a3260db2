// BPE on many short words at once. Like algorithms.hpp, it calls nothing in the standard library.
//
// Each round makes one merge in every word that has one left. Its loops do not branch on what they read, and
// all that the next loop will need is asked for at once.
#pragma once

#include "simd/backend.hpp"

namespace tokenloom::simd {

template <typename Vector>
class WordMerger {
 public:
  static void merge(const PairTable& table, uint32_t* ids, const Word* words, size_t count,
                    uint32_t* last_ranks, void* room) {
    static_assert(sizeof(WordMerger) + alignof(WordMerger) <= kMergeRoom);
    WordMerger& merger = *reinterpret_cast<WordMerger*>(
        static_cast<char*>(room) + -reinterpret_cast<uintptr_t>(room) % alignof(WordMerger));
    merger.table_ = table;
    merger.count_ = merger.line_count_ = 0;
    merger.asked_ = merger.questions_;
    // The long words come last, so that the branch on a word's length is foreseen.
    uint32_t long_ones[Word::kMostAtOnce], long_count = 0;
    for (size_t index = 0; index < count; ++index) {
      if (words[index].size < kLine) [[likely]]
        merger.add(ids + words[index].first, words[index].size, index);
      else
        long_ones[long_count++] = index;
    }
    for (size_t at = 0; at < long_count; ++at)
      merger.add(ids + words[long_ones[at]].first, words[long_ones[at]].size, long_ones[at]);
    while (merger.count_) {
      merger.answer_questions();
      merger.choose_merges();
      for (size_t index = 0; last_ranks && index < merger.count_; ++index) {
        const auto [line, best] = merger.unfinished_[index];
        last_ranks[merger.states_[line].number] = PairTable::rank_at(best);
      }
      merger.make_merges();
    }
  }

 private:
  // Each symbol has a place in the arrays below. A word takes whole lines of them, as few as it can, so that
  // all the words stay in the processor's first cache.
  static constexpr uint32_t kWidth = PairTable::kLongestWord, kLine = 16;
  static constexpr uint32_t kPlaces = Word::kMostAtOnce * (kWidth + kLine);

  struct State {
    uint32_t* symbols;
    uint32_t size, number;
  };
  struct Unfinished {
    uint32_t line;
    Priority best;
  };
  // For a symbol that has not been absorbed, where in its word its neighbours are.
  struct Links {
    uint8_t next, previous;
  };
  struct FirstLinks {
    Links of[kWidth + kLine] = {};

    constexpr FirstLinks() {
      for (uint8_t at = 0; at < kWidth + kLine; ++at) of[at] = {uint8_t(at + 1), uint8_t(at ? at - 1 : 0)};
    }
  };
  static constexpr FirstLinks kFirstLinks{};

  [[gnu::always_inline]] void add(uint32_t* symbols, uint32_t size, uint32_t number) {
    constexpr uint32_t kSmall = PairTable::kSmallIds;
    const PairTable table = table_;
    const size_t row = line_count_ * kLine;
    states_[line_count_] = {symbols, size, number};
    unfinished_[count_++].line = line_count_;
    // The last symbol's neighbour has links too.
    for (size_t at = 0; at <= size; at += kLine, ++line_count_) {
      typedef uint32_t Eight __attribute__((vector_size(32), may_alias));
      auto* const eights = reinterpret_cast<Eight*>(candidates_ + row + at);
      eights[0] = eights[1] = Eight{};
      __builtin_memcpy(links_ + row + at, kFirstLinks.of + at, kLine * sizeof(Links));
    }
    uint64_t* asked = asked_;
    for (size_t at = 0; at + 1 < size; ++at) {
      const uint32_t left = symbols[at], right = symbols[at + 1];
      const bool are_small = (left | right) < kSmall;
      candidates_[row + at] =
          table.of_small_ids[(left * kSmall + right) & -uint32_t{are_small}] | (kWidth - 1 - at);
      *asked = table.hash_of(left, right) | (row + at);
      asked += !are_small;
    }
    asked_ = asked;
  }

  void answer_questions() {
    const PairTable table = table_;
    const uint64_t* const end = asked_;
    for (const uint64_t* question = questions_; question < end; ++question)
      __builtin_prefetch(&table.bucket_of(*question));
    for (const uint64_t* question = questions_; question < end; ++question) {
      const uint16_t place = *question;
      Priority& candidate = candidates_[place];
      candidate = table.priority_of<Vector::value_of_tag>(*question) | candidate % kWidth;
    }
  }

  void choose_merges() {
    const uint32_t* const merged = table_.merged;
    size_t going_on = 0;
    for (size_t index = 0, count = count_; index < count; ++index) {
      const size_t line = unfinished_[index].line;
      const Priority* const row = candidates_ + line * kLine;
      Priority best = Vector::largest_of_16(row);
      for (size_t at = kLine; __builtin_expect(at < states_[line].size, false); at += kLine) {
        const Priority other = Vector::largest_of_16(row + at);
        best = other > best ? other : best;
      }
      unfinished_[going_on].line = line;
      unfinished_[going_on].best = best;
      going_on += best >= kWidth;
    }
    count_ = going_on;
    for (size_t index = 0; index < going_on; ++index)
      __builtin_prefetch(merged + PairTable::rank_at(unfinished_[index].best));
  }

  void make_merges() {
    const PairTable table = table_;
    uint64_t* asked = questions_;
    for (size_t index = 0, count = count_; index < count; ++index) {
      const auto [line, best] = unfinished_[index];
      const auto [symbols, size, number] = states_[line];
      const size_t row = size_t{line} * kLine, at = ~best % kWidth;
      Links* const links = links_ + row;
      const size_t absorbed = links[at].next, next = links[absorbed].next, previous = links[at].previous;
      const uint32_t merged = table.merged[PairTable::rank_at(best)];
      const uint64_t with_next = table.hash_of(merged, symbols[next]),
                     with_previous = table.hash_of(symbols[previous], merged);
      symbols[at] = merged;
      symbols[absorbed] = kNoId;
      candidates_[row + at] = best % kWidth;
      candidates_[row + absorbed] = 0;
      links[at].next = next;
      links[next].previous = at;
      // The question about a neighbour that is not there is overwritten.
      *asked = with_next | (row + at);
      asked += next < size;
      *asked = with_previous | (row + previous);
      asked += at != 0;
    }
    asked_ = asked;
  }

  // For the pair that starts at each symbol. Further left is higher in a tie.
  alignas(64) Priority candidates_[kPlaces];
  Links links_[kPlaces];
  State states_[kPlaces / kLine];  // At each word's first line.
  size_t count_, line_count_;
  Unfinished unfinished_[Word::kMostAtOnce];
  PairTable table_;
  uint64_t* asked_;
  // A pair's hash above the place that awaits its priority.
  uint64_t questions_[Word::kMostAtOnce * kWidth];
};

}  // namespace tokenloom::simd
