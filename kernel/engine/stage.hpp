// The one engine. A pipeline is a list of stages; each takes a piece of text and hands what it makes of it to
// the next, depth first. The last turns pieces into ids.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "base/utf8.hpp"
#include "engine/word_queue.hpp"
#include "simd/backend.hpp"

namespace tokenloom {

inline constexpr size_t kLongestPiece = INT32_MAX;

// Where a byte came from: 2i + 1 is character i of the caller's text, 2i the empty place before it.
using Origin = uint32_t;
inline uint32_t start_of(Origin origin) { return origin / 2; }
inline uint32_t end_of(Origin origin) { return origin / 2 + origin % 2; }

enum class Place : uint8_t {
  kContinued,  // Its start is a cut that a fast path made: nothing begins there.
  kFresh,
  kTextStart,
};

// Never empty, valid UTF-8, and followed by kSlack readable bytes.
struct Piece {
  const uint8_t* text;
  uint32_t size;
  Place place;
  const Origin* origins;  // One for each byte, or null when nobody needs them.

  Piece slice(uint32_t start, uint32_t end, Place new_place) const {
    return {text + start, end - start, new_place, origins ? origins + start : nullptr};
  }
  // What a splitter hands on: a fresh piece, which may still be the one that starts the text.
  Piece part(uint32_t start, uint32_t end) const {
    return slice(start, end, !start && place == Place::kTextStart ? place : Place::kFresh);
  }
  std::string_view view() const { return utf8::view(text, size); }
};

struct Span {
  uint32_t start, end;
};

// What is known of each token beside its id. Offsets count characters of the caller's text.
struct Alignment {
  Buffer<Span> offsets;
  Buffer<uint32_t> words;
  std::vector<std::pair<size_t, std::string>> spellings;  // Of tokens that do not read as their id does.
  uint32_t word_count = 0;
  std::vector<uint32_t> dropped;  // The characters that the vocabulary has no token for.
};

// Memory that a stage keeps between pieces, one set for each stage and thread.
struct Scratch {
  Buffer<uint8_t> bytes;
  Buffer<uint16_t> shorts;
  Buffer<uint32_t> words, more_words;
  Buffer<uint64_t> longs;
  Buffer<Span> spans;

  size_t capacity_bytes() const {
    return bytes.capacity_bytes() + shorts.capacity_bytes() + words.capacity_bytes() +
           more_words.capacity_bytes() + longs.capacity_bytes() + spans.capacity_bytes();
  }
};

class Run;
struct Step;

class Stage {
 public:
  virtual ~Stage() = default;
  virtual void apply(Piece piece, Step step) const = 0;
  // False promises that a piece of this one character comes out as it went in.
  virtual bool may_change(char32_t) const { return true; }
  // For a last stage that puts words off: turns them into ids where they lie.
  virtual void finish(std::span<const Word>, const Step&) const {}
};

using Stages = std::vector<std::shared_ptr<const Stage>>;

// One thread's state for one call.
class Run {
 public:
  Run(const Stages& stages, Cache* cache, const simd::Backend& backend);
  ~Run();

  void start(Piece piece);
  // Called in every long loop, so that a call can be stopped.
  void tick(size_t work = 1) {
    if ((patience_ -= work) < 0) [[unlikely]]
      check_in();
  }
  Scratch& input() { return scratch_.back(); }
  // The ids from `first` on are a word that the last stage will finish in a later `flush`.
  void put_off(size_t first) {
    word_queue.add({first, static_cast<uint32_t>(ids->size() - first)});
    if (word_queue.is_due()) flush();
  }
  void flush();

  CacheView cache;
  WordQueue word_queue;
  const simd::Backend& simd;
  Buffer<uint32_t>* ids = nullptr;
  Alignment* alignment = nullptr;
  size_t dropped = 0;
  size_t uncacheable = 0;         // Counts the texts whose ids hold only where they stood.
  bool flushes_each_text = true;  // Otherwise `start` may leave words unfinished.

  bool split_special_tokens = false;
  std::span<const Span> plain;  // Ascending stretches of characters in which special tokens are only text.
  uint64_t random_state = 0;
  Origin segment_start = 0;
  uint32_t cached_size = 0;  // Of the raw fragment in hand, if its ids are about to be cached.
  const std::function<void()>* poll = nullptr;  // Throws to stop the call.

 private:
  friend struct Step;
  static constexpr int64_t kPatience = 1 << 16;
  void check_in();

  const Stages& stages_;
  std::vector<Scratch> scratch_;
  int64_t patience_ = kPatience;
};

// A stage's place in a run.
struct Step {
  Run& run;
  size_t depth;

  Scratch& scratch() const { return run.scratch_[depth]; }
  void enter(Piece piece) const { run.stages_[depth]->apply(piece, *this); }
  void next(Piece piece) const {
    if (piece.size) Step{run, depth + 1}.enter(piece);
  }
};

inline void Run::start(Piece piece) {
  if (piece.size) Step{*this, 0}.enter(piece);
  if (flushes_each_text) flush();
}

// Numbers the characters of a text from 0.
void fill_origins(const uint8_t* text, uint32_t size, Buffer<Origin>& origins);

}  // namespace tokenloom
