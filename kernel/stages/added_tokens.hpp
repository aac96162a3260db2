// Cuts added tokens out of a text, and passes on the segments between them.
#pragma once

#include "base/trie.hpp"
#include "stages/stages.hpp"

namespace tokenloom {

struct AddedToken {
  std::string text;
  uint32_t id;
  bool single_word, lstrip, rstrip, special;
};

class AddedTokens final : public Stage {
 public:
  // The labels are needed only by tokens that strip or are single words.
  AddedTokens(std::vector<AddedToken> tokens, SharedLabels white_space, SharedLabels word_chars);

  void apply(Piece piece, Step step) const override;

  size_t longest() const { return longest_; }
  // Whether the same tokens are found when the text is cut at `at`, and the segment there stays one segment.
  bool ignores_cut(const uint8_t* text, uint32_t size, uint32_t at) const;

 private:
  bool accepts(const AddedToken& token, Piece piece, Span match, const Run& run) const;

  std::vector<AddedToken> tokens_;
  SharedLabels white_space_, word_chars_;
  Trie trie_;
  simd::ByteSet first_bytes_;
  bool strips_ = false;
  size_t longest_ = 0;
  uint32_t empty_ = kNoId;
};

}  // namespace tokenloom
