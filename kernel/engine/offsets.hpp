// The offsets of rows whose ids are known, as one flat array.
#pragma once

#include "engine/post_process.hpp"
#include "engine/token_lengths.hpp"

namespace tokenloom {

// The `trim_offsets` of each post-processor on a text's way: whether it has `add_prefix_space`, and whether
// it saw these tokens first.
using Trims = std::vector<std::pair<bool, bool>>;
Span trimmed(Span span, Margins margins, const Trims& trims, bool is_first);

// The tokens of one text, with all that is known of them.
struct Aligned : Alignment {
  Buffer<uint32_t> ids;

  std::string_view spelling(size_t index, const Vocabulary& vocabulary) const;
};

// Rows as `post_process` made them, and what they were made of.
struct EncodedRows {
  const Engine& engine;
  const TokenLengths* lengths;  // Null if offsets are not proved to follow from them.
  const Vocabulary& vocabulary;
  const Labels& white_space;
  const Layout& layout;
  std::span<const Trims> trims;  // For each slot of the layout.
  bool pads_at_start;
  CallOptions options;

  std::span<const Text> texts;
  std::span<const int64_t> starts;  // Of each sequence among the texts. Empty if each is one text.
  size_t first_row;                 // Which row of the texts the first of `bounds` is.
  std::span<const uint32_t> ids;
  std::span<const int64_t> bounds;
  std::span<const int64_t> kept;  // Empty for rows of one text that are neither truncated nor padded.
};

// A start and an end for each id. `poll` is called now and then on the calling thread, and may throw.
Buffer<uint32_t> find_offsets(const EncodedRows& rows, size_t threads, const std::function<void()>& poll);

}  // namespace tokenloom
