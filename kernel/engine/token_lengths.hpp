// Offsets that follow from the lengths of the tokens. compiler/offsets.py says for which pipelines.
//
// In a text whose characters each become one character or a gap between tokens, the tokens lie end to end. An
// id's length here is never more than what it covers, so if the lengths add up to the text, each is exact. A
// dropped character or a long unknown word makes the sum fall short, and the text is aligned stage by stage.
#pragma once

#include <atomic>
#include <optional>
#include <unordered_map>

#include "base/char_table.hpp"
#include "base/text.hpp"
#include "base/vocabulary.hpp"
#include "engine/stage.hpp"

namespace tokenloom {

// The characters of white space at the two ends of a token's spelling, which `trim_offsets` takes off.
struct Margins {
  uint32_t leading = 0, trailing = 0;
};
Margins margins_of(std::string_view token, const Labels& white_space);

class TokenLengths {
 public:
  struct Normalizer {
    std::shared_ptr<const Stage> stage;
    std::shared_ptr<const Stage> decomposition;  // Only for a normal form.
    std::shared_ptr<const Labels> graphemes;     // Only for a stage that maps clusters.
  };
  struct Pipeline {
    std::vector<Normalizer> normalizers;
    Stages with_prefix;  // The same with the step that starts a text with a space, if there is one.
    std::shared_ptr<const Labels> joining;  // What a normal form may move or compose to the left.
    std::shared_ptr<const Labels> white_space;
    bool drops_white_space;
    bool prefixes_each_segment;
    bool prefixes_each_word;
    // After this many normalizers a run of spaces becomes its last, so that the others are gaps.
    std::optional<size_t> collapses_after;
    bool strips_end;  // Then a run at the end of the text is all gaps.
  };
  struct Tokens {
    bool are_bytes;
    std::string continuation_prefix;
    std::vector<std::pair<uint32_t, uint8_t>> fallback;
    std::vector<std::pair<uint32_t, std::string>> added;
    std::optional<uint32_t> unknown_word;  // It covers at least one character.
    std::vector<uint32_t> irregular;       // Their ids say nothing of their lengths.
    std::vector<uint32_t> separators;      // Added tokens that no prefix comes before or is part of.
  };
  TokenLengths(const Vocabulary& vocabulary, Pipeline pipeline, const Tokens& tokens);

  // Notes the kind of each character. False if one of them is irregular.
  bool classify(const Text& text, Buffer<uint8_t>& kinds) const;
  // Writes a span for each id. False unless those are proved to be the spans of the classified text.
  bool place(std::span<const uint32_t> ids, std::span<const uint8_t> kinds, Span* spans) const;
  void prefetch(uint32_t id) const {
    if (id < lengths_.size()) __builtin_prefetch(&lengths_[id]);
  }
  Margins margins(uint32_t id) const { return {lengths_[id].leading, lengths_[id].trailing}; }

 private:
  // Bits. A character that has not been met yet has none.
  enum Kind : uint8_t { kKnown = 1, kGap = 2, kPrefixed = 4, kIrregular = 8, kCollapses = 16 };
  // All zeros for an irregular id.
  struct Length {
    uint8_t chars = 0;      // That begin in the token.
    uint8_t continues = 0;  // 1 if it begins inside a character.
    uint8_t leading = 0, trailing = 0;
    bool operator==(const Length&) const = default;
  };

  Length length_of(std::string_view covered, std::string_view spelling) const;
  uint8_t kind_of(char32_t code) const {
    const uint8_t kind = kinds_[code].load(std::memory_order_relaxed);
    return kind ? kind : learn(code);
  }
  uint8_t learn(char32_t code) const;
  uint8_t try_char(char32_t code) const;
  uint8_t try_text(const std::string& source) const;
  template <typename Unit>
  uint8_t classify_units(const Text& text, uint8_t* kinds) const;

  Pipeline pipeline_;
  std::vector<Length> lengths_;
  std::unordered_map<uint32_t, uint8_t> separator_chars_;  // In `lengths_` these have only their margins.
  std::array<bool, 256> lacks_byte_{};
  Pages kind_pages_{kCodePoints, kCodePoints};
  std::atomic<uint8_t>* const kinds_ = kind_pages_.as<std::atomic<uint8_t>>();
  bool is_ascii_plain_ = true;
  bool is_usable_ = true;
};

}  // namespace tokenloom
