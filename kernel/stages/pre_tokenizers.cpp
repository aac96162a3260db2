// Stages that split text without changing it.
#include "stages/stages.hpp"

namespace tokenloom {
namespace {

struct Split {
  std::shared_ptr<const Matcher> matcher;
  bool invert;
  uint32_t cuts;
  bool drop_delimiters;

  void apply(Piece piece, Step step) const {
    uint32_t open = 0;
    bool previous = false;
    const auto close = [&](uint32_t end) {
      if (!(drop_delimiters && previous)) step.next(piece.part(open, end));
      open = end;
    };
    matcher->for_each_part(piece, step.run, step.scratch(), [&](uint32_t start, uint32_t, bool is_match) {
      const bool is_delimiter = is_match != invert;
      if (cuts >> (2 * previous + is_delimiter) & 1) close(start);
      previous = is_delimiter;
    });
    close(piece.size);
  }
};

struct FixedLength {
  uint64_t length;

  void apply(Piece piece, Step step) const {
    for (uint32_t start = 0, end = 0; start < piece.size; start = end) {
      for (uint64_t left = length; left && end < piece.size; --left) end += utf8::length(piece.text[end]);
      step.next(piece.part(start, end));
    }
  }
};

struct ScriptSplit {
  SharedLabels scripts;

  void apply(Piece piece, Step step) const {
    uint32_t open = 0;
    uint8_t current = 0;
    for (uint32_t at = 0; at < piece.size;) {
      const auto [code, length] = utf8::decode(piece.text + at);
      if (const uint8_t script = (*scripts)[code]; script && script != current) {
        // What comes before the first character with a script of its own is dropped.
        if (current) step.next(piece.part(open, at));
        open = at;
        current = script;
      }
      at += length;
    }
    if (current) step.next(piece.part(open, piece.size));
  }
};

}  // namespace

StagePointer make_split(std::shared_ptr<const Matcher> matcher, bool invert, uint32_t cuts,
                        bool drop_delimiters) {
  return as_stage(Split{std::move(matcher), invert, cuts, drop_delimiters});
}
StagePointer make_fixed_length(uint64_t length) { return as_stage(FixedLength{length}); }
StagePointer make_script_split(SharedLabels scripts) { return as_stage(ScriptSplit{std::move(scripts)}); }

}  // namespace tokenloom
