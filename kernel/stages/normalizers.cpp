// Stages that change text without splitting it.
#include "base/byte_alphabet.hpp"
#include "stages/rewriter.hpp"
#include "stages/stages.hpp"

namespace tokenloom {
namespace {

// Copies the stretches that `stage` leaves alone, and calls `write(out, code, offset)` for each other
// character.
template <typename Map, typename Write>
void map_chars(const Map& stage, Piece piece, Step step, Write write) {
  const auto changes = [&](char32_t code) { return stage.may_change(code); };
  uint32_t at = find_char(piece, 0, changes);
  step.run.tick(at);
  if (at == piece.size) return step.next(piece);
  Rewriter out(piece, step);
  for (uint32_t start = 0;; at = find_char(piece, start, changes)) {
    if (start < at) out.copy(start, at);
    if (at == piece.size) return out.finish();
    const auto [code, length] = utf8::decode(piece.text + at);
    write(out, code, at);
    start = at + length;
  }
}

struct CharMap {
  SharedLabels labels;
  std::vector<std::u32string> texts;

  bool may_change(char32_t code) const { return (*labels)[code]; }
  void apply(Piece piece, Step step) const {
    map_chars(*this, piece, step, [&](Rewriter& out, char32_t code, uint32_t at) {
      for (const char32_t written : texts[(*labels)[code] - 1])
        out.put(written == kItself ? code : written, at);
    });
  }
};

struct ImageMap {
  std::shared_ptr<const CharImages> images;

  bool may_change(char32_t code) const { return !(*images)[code].empty(); }
  void apply(Piece piece, Step step) const {
    map_chars(*this, piece, step, [&](Rewriter& out, char32_t code, uint32_t at) {
      for (const char32_t written : (*images)[code]) out.put(written, at);
    });
  }
};

struct ByteMap {
  void apply(Piece piece, Step step) const {
    Rewriter out(piece, step);
    for (uint32_t at = 0; at < piece.size; ++at) out.put(kCharOfByte[piece.text[at]], at);
    // The reference engine replaces the part of a piece that stands for original text. Of a piece that a
    // pattern inserted at the very start that is none, so the mapped text goes in front of it.
    if (piece.origins && start_of(piece.origins[0]) == end_of(piece.origins[piece.size - 1]))
      out.copy(0, piece.size);
    out.finish();
  }
};

struct Replace {
  std::shared_ptr<const Matcher> matcher;
  std::string content;

  void apply(Piece piece, Step step) const {
    Rewriter out(piece, step);
    matcher->for_each_part(piece, step.run, step.scratch(), [&](uint32_t start, uint32_t end, bool is_match) {
      is_match ? out.put_before(content, end) : out.copy(start, end);
    });
    out.finish();
  }
};

struct Strip {
  SharedLabels white_space;
  bool left, right;

  void apply(Piece piece, Step step) const {
    uint32_t start = 0, end = piece.size;
    if (left && piece.place != Place::kContinued) {
      start = find_char(piece, 0, [&](char32_t code) { return !(*white_space)[code]; });
    }
    while (right && end > start) {
      const auto [code, length] = utf8::decode_before(piece.text + end);
      if (!(*white_space)[code]) break;
      end -= length;
    }
    step.next(piece.slice(start, end, piece.place));
  }
};

struct Prefix {
  std::string marker;
  bool unless_there, at_text_start;

  void apply(Piece piece, Step step) const {
    if (piece.place == Place::kContinued || (unless_there && piece.view().starts_with(marker)) ||
        (at_text_start && !(piece.origins && start_of(piece.origins[0]) == 0))) {
      return step.next(piece);
    }
    Rewriter out(piece, step);
    out.put(marker, 0);
    // With no marker to hold on to its origin, the reference engine takes the first character for an
    // insertion.
    const uint32_t inserted = marker.empty() ? utf8::length(piece.text[0]) : 0;
    if (inserted) out.put_before(piece.view().substr(0, inserted), 0);
    out.copy(inserted, piece.size);
    out.finish();
  }
};

struct Tracker {
  bool only_text_start;

  void apply(Piece piece, Step step) const {
    const bool starts_text = piece.place == Place::kTextStart;
    if (!piece.origins && (starts_text || !only_text_start)) {
      Buffer<Origin>& origins = step.scratch().words;
      fill_origins(piece.text, piece.size, origins);
      // Ids depend on whether an origin is the start of the text, not on where else it is.
      step.run.segment_start = starts_text ? 0 : 2;
      for (Origin& origin : origins) origin += step.run.segment_start;
      piece.origins = origins.data();
    }
    step.next(piece);
  }
};

}  // namespace

StagePointer make_char_map(SharedLabels labels, std::vector<std::u32string> texts) {
  return as_stage(CharMap{std::move(labels), std::move(texts)});
}
StagePointer make_image_map(std::shared_ptr<const CharImages> images) {
  return as_stage(ImageMap{std::move(images)});
}
StagePointer make_byte_map() { return as_stage(ByteMap{}); }
StagePointer make_replace(std::shared_ptr<const Matcher> matcher, std::string content) {
  return as_stage(Replace{std::move(matcher), std::move(content)});
}
StagePointer make_strip(SharedLabels white_space, bool left, bool right) {
  return as_stage(Strip{std::move(white_space), left, right});
}
StagePointer make_prefix(std::string marker, bool unless_there, bool at_text_start) {
  return as_stage(Prefix{std::move(marker), unless_there, at_text_start});
}
StagePointer make_tracker(bool only_text_start) { return as_stage(Tracker{only_text_start}); }

}  // namespace tokenloom
