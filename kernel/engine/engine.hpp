// A compiled pipeline with its cache. It does not change, so any number of threads can run it.
#pragma once

#include "base/text.hpp"
#include "stages/added_tokens.hpp"
#include "stages/cuts.hpp"

namespace tokenloom {

struct CallOptions {
  bool split_special_tokens = false;
  Text::OnInvalid on_invalid = Text::kThrow;
  uint64_t seed = 0;
};

struct Engine {
  Stages stages;
  // The stages that see the caller's text as it is. With `cuts`, a long text is encoded in stretches: they
  // stay in the processor's cache, go to different threads, and need not all be read.
  std::shared_ptr<const AddedTokens> added_tokens;
  std::shared_ptr<const Cuts> cuts;
  size_t stretch_length;
  std::unique_ptr<Cache> cache;
  const simd::Backend* simd;

  // A position from `at` on where the text can be cut, or its length.
  size_t next_cut(const Text& text, size_t at, Run& run) const;
  // Appends to run.ids. `start` and `end` are cuts or ends of the text.
  void encode(const Text& text, size_t start, size_t end, Text::OnInvalid on_invalid, Run& run) const;
  // The same for a whole text, with offsets and words.
  void align(const Text& text, Text::OnInvalid on_invalid, Run& run) const;
};

}  // namespace tokenloom
