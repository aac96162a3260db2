// Sums over every way to cut a text into tokens, for training a Unigram model.
#pragma once

#include "base/trie.hpp"

namespace tokenloom {

// Text i is bytes[bounds[i]] to bytes[bounds[i + 1]].
struct PackedTexts {
  std::string_view bytes;
  std::span<const int64_t> bounds;

  size_t size() const { return bounds.size() - 1; }
  std::string_view operator[](size_t index) const {
    return bytes.substr(bounds[index], bounds[index + 1] - bounds[index]);
  }
};

// Every character of the texts must be a token.
class ForwardBackward {
 public:
  // Uses are whole multiples of 1 / kUnit, so that their sum is the same in any order.
  static constexpr int64_t kUnit = 1 << 16;

  explicit ForwardBackward(PackedTexts tokens);

  // Adds to `uses` how often each token is expected in the pieces.
  void expect(std::span<const double> chances, PackedTexts pieces, std::span<const int64_t> counts,
              size_t threads, std::span<int64_t> uses) const;
  // For each text, how many tokens it is expected to take if it may not be a single one.
  void split_lengths(std::span<const double> chances, PackedTexts texts, std::span<double> lengths) const;

 private:
  struct Walker;
  Trie trie_;
};

}  // namespace tokenloom
