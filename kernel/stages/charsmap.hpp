// SentencePiece's precompiled character map, applied by grapheme cluster as the reference engine does.
#pragma once

#include <optional>

#include "stages/stages.hpp"

namespace tokenloom {

class Charsmap final : public Stage {
 public:
  Charsmap(std::string_view blob, SharedLabels grapheme_labels);

  void apply(Piece piece, Step step) const override;
  bool may_change(char32_t code) const override { return code >= mapped_.size() || mapped_[code]; }
  // Whether a key is a prefix of the text, or the text a prefix of a key.
  bool starts_key(std::string_view text) const { return walk(text).has_value(); }

  struct Match {
    std::string_view replacement;
    uint32_t size;
  };
  // The longest key at the start of the text, which is how sentencepiece itself reads the map.
  std::optional<Match> longest(std::string_view text) const;

 private:
  static constexpr uint32_t kInsideKey = UINT32_MAX;
  // Moves `index` to the child for the byte, if there is one. `value` is set where a key ends.
  bool descend(size_t& index, uint8_t byte, uint32_t& value) const;
  // Nothing if the text leaves the trie; else the offset of the replacement of its shortest key, or
  // kInsideKey.
  std::optional<uint32_t> walk(std::string_view text) const;
  std::optional<std::string_view> replacement(std::string_view text) const;
  std::optional<std::string_view> replacement_at(uint32_t start) const;
  bool is_untouched(Piece piece) const;

  std::vector<uint32_t> units_;
  std::string replacements_;
  SharedLabels grapheme_labels_;
  std::vector<bool> mapped_;
};

}  // namespace tokenloom
