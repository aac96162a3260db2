// Ids to text for any decoder: each step hands text on as soon as nothing later can change it.
//
// A token may arrive in parts, since after Fuse or ByteLevel the whole text is one token. Whole sequences and
// streams go through the same steps, so they agree by construction.
#pragma once

#include <bitset>
#include <memory>
#include <optional>

#include "engine/decode.hpp"

namespace tokenloom {

// A step that runs outside the kernel. It is given the parts of tokens, and returns what has become final.
class TextFilter {
 public:
  virtual ~TextFilter() = default;
  virtual std::optional<std::string> push(std::string_view text, bool ends) = 0;
  virtual std::unique_ptr<TextFilter> copy() const = 0;
};

// `decoding/steps.py` defines what each does.
struct DecodeStep {
  enum Kind {
    kSubstitute,  // `old` becomes `replacement`, or in the first token `in_first`.
    kSeparate,    // With `flag`, `old` is the glue.
    kEndWords,    // `old` is the suffix.
    kDropRepeats,
    kDropEmpty,
    kDropMarker,    // `old` is the marker, and `flag` says that it repeats.
    kStrip,         // Up to `start` and `stop` copies of the character `old`.
    kByteFallback,  // With `flag`, each stray byte becomes a U+FFFD of its own.
    kByteLevel,
    kFuse,
    kFilter,
  };
  Kind kind;
  std::string old, replacement, in_first;
  bool flag;
  size_t start, stop;
  std::shared_ptr<const TextFilter> filter;  // One that has seen no text.
};

// Never changes, so any number of threads can share it.
struct DecodeChain {
  const Vocabulary& vocabulary;
  std::vector<DecodeStep> steps;
  // These win over the vocabulary. An id with no text is left out.
  std::unordered_map<uint32_t, std::optional<AddedText>> added;
};

// The state of one decoding.
class DecodePipeline {
 public:
  explicit DecodePipeline(const DecodeChain& chain);

  void push(uint32_t id);
  // No token follows, and the pipeline is spent.
  void finish();

  std::string text;  // What has become final. The caller may take it away.

 private:
  struct Part {
    std::string_view text;
    bool ends;      // The token is complete.
    bool verbatim;  // It is an added token that was never spelled in the byte-level alphabet.
  };
  struct OwnFilter : std::unique_ptr<TextFilter> {
    OwnFilter() = default;
    OwnFilter(const OwnFilter& other) : unique_ptr(other ? other->copy() : nullptr) {}
  };
  struct State {
    bool past_first = false;  // The step has done with the start of the text.
    bool in_token = false;    // It has handed on a part of the token at hand.
    bool waiting = false;     // `kept` is in use.
    bool verbatim = false;    // Of `kept`.
    size_t stripped = 0, trailing = 0;
    std::string held;  // Of the token at hand, until more of it comes.
    std::string kept;  // Of earlier tokens.
    std::vector<std::pair<size_t, bool>> part_ends;
    OwnFilter filter;
    std::string input, output;  // Of no meaning between calls.
  };

  void pass(size_t at, Part part);
  void substitute(size_t at, Part part);
  void separate(size_t at, Part part);
  void end_words(size_t at, Part part);
  void end_waiting_word(size_t at, std::string_view replacement);
  void strip(size_t at, Part part);
  void byte_fallback(size_t at, Part part);
  void end_byte_run(size_t at);
  void byte_level(size_t at, Part part);
  void pass_bytes(size_t at, std::string_view bytes, bool ends);
  static std::string_view after_held(State& state, std::string_view text);

  const DecodeChain& chain_;
  std::vector<State> states_;
};

// A pipeline's text without that of its prompt, up to a stop string.
class DecodeStream {
 public:
  DecodeStream(const DecodeChain& chain, std::span<const uint32_t> prompt, std::vector<std::string> stops,
               bool keeps_stop);

  // Their results last until the next call.
  std::string_view step(std::span<const uint32_t> ids);
  std::string_view flush();

  std::optional<size_t> stop_index() const { return stop_index_; }
  size_t position() const { return position_; }

 private:
  std::string unfinished_text() const;
  std::string_view without_known(std::string_view text);
  std::string_view until_stop(std::string_view text, bool ends);

  DecodePipeline pipeline_;
  std::vector<std::string> stops_;
  std::bitset<256> starts_stop_;
  bool keeps_stop_;
  std::optional<size_t> stop_index_;
  size_t position_ = 0;
  std::string known_;   // Text that the pipeline still holds, but the caller has from the prompt or a flush.
  std::string recent_;  // The latest text, whose last `maybe_stop_` bytes may become a stop string.
  size_t maybe_stop_ = 0;
};

}  // namespace tokenloom
