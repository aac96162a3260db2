// Finds the matches of a compiled pattern. The tables are described in patterns/automaton.py.
#pragma once

#include <optional>

#include "base/char_table.hpp"
#include "engine/stage.hpp"

namespace tokenloom {

struct Automaton {
  enum Event : uint16_t { kEnds = 1, kEmpty = 2, kStarts = 4 };
  static constexpr uint32_t kEventBits = 3;

  CharTable<uint16_t> classes;
  uint32_t class_count, symbol_count, future_count;
  std::vector<uint32_t> behind, ahead, walk;
};

class Matcher {
 public:
  // Gives the start and the end of each match in turn.
  using Finder = std::function<std::vector<uint32_t>(std::string_view)>;

  explicit Matcher(Automaton automaton);
  explicit Matcher(Finder finder) : finder_(std::move(finder)) {}

  // Calls `visit(start, end, is_match)` for the matches, empty ones too, and the gaps between them.
  template <typename Visit>
  void for_each_part(Piece piece, Run& run, Scratch& scratch, Visit visit) const {
    const size_t count = automaton_ ? sweep(piece, run, scratch) : ask_finder(piece, scratch);
    const uint32_t* offsets = scratch.more_words.data();
    const uint16_t* events = scratch.shorts.data();
    uint32_t start = 0;
    for (size_t index = 0; index < count; ++index) {
      const uint32_t at = offsets[index];
      if (at > start) visit(start, at, events[index] & Automaton::kEnds);
      if (events[index] & Automaton::kEmpty) visit(at, at, true);
      start = at;
      run.tick();
    }
    if (start < piece.size) visit(start, piece.size, false);
  }

 private:
  // All leave the offsets at which something happens in `more_words`, and what happens there in `shorts`.
  size_t sweep(Piece piece, Run& run, Scratch& scratch) const;
  size_t sweep_once(Piece piece, Run& run, Scratch& scratch) const;
  size_t ask_finder(Piece piece, Scratch& scratch) const;

  std::optional<Automaton> automaton_;
  std::vector<uint8_t> events_;
  uint32_t future_shift_ = 0;
  bool looks_around_ = true;  // Otherwise each character alone decides its future, and one sweep does.
  Finder finder_;
};

}  // namespace tokenloom
