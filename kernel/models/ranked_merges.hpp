// Merges for a vocabulary that lists none, because any two neighbours that spell a token may be joined.
#pragma once

#include <cmath>

#include "models/merges.hpp"

namespace tokenloom {

// Joins the characters of a text. `ranks` is by id: the lowest is joined first, then the leftmost, and
// infinity never.
class Joiner {
 public:
  Joiner(const Vocabulary& vocabulary, std::span<const double> ranks, Scratch& scratch, Run* run = nullptr)
      : vocabulary_(vocabulary), ranks_(ranks), scratch_(scratch), run_(run) {}

  bool is_ranked(uint32_t id) const { return id < ranks_.size() && ranks_[id] < INFINITY; }
  // Returns how many parts are left, and does not go below `fewest`.
  size_t join(std::string_view text, size_t fewest);
  uint32_t end_of_part(uint32_t start) const { return next_[start]; }

 private:
  void consider(uint32_t start);

  struct Join {
    double rank;
    uint32_t start, end;
    bool operator<(const Join& other) const {
      return rank > other.rank || (rank == other.rank && start > other.start);
    }
  };
  std::span<Join> pending() const {
    return {reinterpret_cast<Join*>(scratch_.bytes.data()), scratch_.bytes.size() / sizeof(Join)};
  }

  const Vocabulary& vocabulary_;
  std::span<const double> ranks_;
  Scratch& scratch_;
  Run* run_;
  std::string_view text_;
  uint32_t* next_ = nullptr;  // By the byte at which a part starts. It is 0 where none does.
};

// Wherever a token forms, no join has crossed its ends, so the joins inside it are those that it gets as a
// text of its own. Hence each token only ever forms from one pair, and that pair is its merge.
std::vector<Merge> merges_of_ranks(const Vocabulary& vocabulary, std::span<const double> ranks);

}  // namespace tokenloom
