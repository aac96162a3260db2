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
    merger.count_ = 0;
    merger.asked_ = merger.questions_;
    for (size_t index = 0; index < count; ++index) merger.add(ids + words[index].first, words[index].size);
    while (merger.count_) {
      merger.answer_questions();
      merger.choose_merges();
      for (size_t index = 0; last_ranks && index < merger.count_; ++index)
        last_ranks[merger.unfinished_[index]] = PairTable::rank_at(merger.best_[index]);
      merger.make_merges();
    }
  }

 private:
  static constexpr uint32_t kWidth = PairTable::kLongestWord, kHalf = kWidth / 2;
  // A question is a pair's hash above the place in `candidates_` that awaits its priority.
  static constexpr int kPlaceBits = 16;

  // For each symbol that has not been absorbed, where its neighbours are.
  struct Links {
    uint8_t next[kWidth], previous[kWidth + 1];
  };
  static constexpr Links kFirstLinks = [] {
    Links links{};
    for (uint32_t at = 0; at < kWidth; ++at) links.next[at] = at + 1, links.previous[at + 1] = at;
    return links;
  }();
  struct State {
    uint32_t* symbols;
    uint32_t size;
    Links links;
  };

  // GCC makes a memset of this size an instruction that is slow to start.
  static void clear_32(Priority* row) {
    typedef uint32_t Eight __attribute__((vector_size(32), may_alias));
    auto* const eights = reinterpret_cast<Eight*>(row);
    eights[0] = eights[1] = eights[2] = eights[3] = Eight{};
  }

  void add(uint32_t* symbols, uint32_t size) {
    constexpr uint32_t kSmall = PairTable::kSmallIds;
    const PairTable table = table_;
    const uint32_t row = count_ * kWidth;
    states_[count_].symbols = symbols;
    states_[count_].size = size;
    __builtin_memcpy(&states_[count_].links, &kFirstLinks, sizeof kFirstLinks);
    unfinished_[count_] = count_;
    ++count_;
    clear_32(candidates_ + row);
    if (size > kHalf) clear_32(candidates_ + row + kHalf);
    uint64_t* asked = asked_;
    for (uint32_t at = 0; at + 1 < size; ++at) {
      const uint32_t left = symbols[at], right = symbols[at + 1];
      const bool are_small = (left | right) < kSmall;
      candidates_[row + at] =
          table.of_small_ids[(left * kSmall + right) & -uint32_t{are_small}] | (kWidth - 1 - at);
      *asked = table.hash_of(left, right) << kPlaceBits | (row + at);
      asked += !are_small;
    }
    asked_ = asked;
  }

  void answer_questions() {
    const PairTable table = table_;
    const uint64_t* const end = asked_;
    for (const uint64_t* question = questions_; question < end; ++question)
      __builtin_prefetch(&table.bucket_of(*question >> kPlaceBits));
    for (const uint64_t* question = questions_; question < end; ++question) {
      const uint16_t place = *question;
      candidates_[place] =
          table.priority_of<Vector::value_of_tag>(*question >> kPlaceBits) | (~place & (kWidth - 1));
    }
  }

  void choose_merges() {
    size_t going_on = 0;
    for (size_t index = 0, count = count_; index < count; ++index) {
      const size_t word = unfinished_[index];
      Priority best = Vector::largest_of_32(candidates_ + word * kWidth);
      if (states_[word].size > kHalf) {
        const Priority other = Vector::largest_of_32(candidates_ + word * kWidth + kHalf);
        best = other > best ? other : best;
      }
      unfinished_[going_on] = word;
      best_[going_on] = best;
      going_on += best >= kWidth;
    }
    count_ = going_on;
    for (size_t index = 0; index < going_on; ++index)
      merged_[index] = table_.merged[PairTable::rank_at(best_[index])];
  }

  void make_merges() {
    const PairTable table = table_;
    uint64_t* asked = questions_;
    for (size_t index = 0, count = count_; index < count; ++index) {
      auto& [kept_symbols, size, links] = states_[unfinished_[index]];
      uint32_t* const symbols = kept_symbols;
      const size_t row = unfinished_[index] * kWidth, at = ~best_[index] % kWidth;
      const size_t absorbed = links.next[at], next = links.next[absorbed], previous = links.previous[at];
      const uint32_t merged = symbols[at] = merged_[index];
      symbols[absorbed] = kNoId;
      candidates_[row + at] = candidates_[row + absorbed] = 0;
      links.next[at] = next;
      links.previous[next] = at;
      // The question about a neighbour that is not there is overwritten.
      *asked = table.hash_of(merged, symbols[next]) << kPlaceBits | (row + at);
      asked += next < size;
      *asked = table.hash_of(symbols[previous], merged) << kPlaceBits | (row + previous);
      asked += at != 0;
    }
    asked_ = asked;
  }

  // For the pair that starts at each symbol of each word. Further left is higher in a tie.
  alignas(64) Priority candidates_[Word::kMostAtOnce * kWidth];
  State states_[Word::kMostAtOnce];
  size_t count_;
  uint32_t unfinished_[Word::kMostAtOnce], best_[Word::kMostAtOnce], merged_[Word::kMostAtOnce];
  PairTable table_;
  uint64_t* asked_;
  uint64_t questions_[Word::kMostAtOnce * kWidth];
};

}  // namespace tokenloom::simd
