#include "engine/matcher.hpp"

namespace tokenloom {

// Each entry becomes the offset of the row that it leads to, so a step is one addition and one load.
Matcher::Matcher(Automaton automaton) : future_shift_(std::bit_width(automaton.symbol_count - 1)) {
  std::vector<uint32_t> ahead(size_t{automaton.future_count} << future_shift_);
  for (size_t index = 0; index < automaton.ahead.size(); ++index) {
    const size_t row = index / automaton.symbol_count, symbol = index % automaton.symbol_count;
    ahead[(row << future_shift_) + symbol] = automaton.ahead[index] << future_shift_;
  }
  looks_around_ = automaton.behind.size() > automaton.class_count + 1 ||
                  !std::equal(ahead.begin() + (1 << future_shift_), ahead.end(), ahead.begin());
  automaton.ahead = std::move(ahead);
  for (uint32_t& entry : automaton.walk) {
    events_.push_back(entry % (1 << Automaton::kEventBits));
    entry = (entry >> Automaton::kEventBits) * automaton.future_count;
  }
  automaton_ = std::move(automaton);
}

size_t Matcher::sweep_once(Piece piece, Run& run, Scratch& scratch) const {
  const Automaton& automaton = *automaton_;
  uint32_t* const offsets = scratch.more_words.reset(piece.size + 1);
  uint16_t* const slots = scratch.shorts.reset(piece.size + 1);
  size_t listed = 0, state = 0;
  const auto walk = [&](uint32_t at, size_t symbol) {
    const size_t entry = state + (automaton.ahead[symbol] >> future_shift_);
    state = automaton.walk[entry];
    offsets[listed] = at;
    listed += (slots[listed] = events_[entry]) != 0;
  };
  for (uint32_t at = 0; at < piece.size;) {
    const auto [code, length] = utf8::decode(piece.text + at);
    walk(at, automaton.classes[code]);
    at += length;
  }
  walk(piece.size, automaton.class_count);
  run.tick(piece.size);
  return listed;
}

size_t Matcher::sweep(Piece piece, Run& run, Scratch& scratch) const {
  if (!looks_around_) return sweep_once(piece, run, scratch);
  const Automaton& automaton = *automaton_;
  uint32_t* const offsets = scratch.more_words.reset(piece.size + 1);
  uint16_t* const slots = scratch.shorts.reset(piece.size + 1);
  const uint16_t* const ascii_classes = automaton.classes.first_block();
  size_t count = 0;
  for (uint32_t at = 0; at < piece.size; ++count) {
    offsets[count] = at;
    if (piece.text[at] < 0x80) {
      slots[count] = ascii_classes[piece.text[at++]];
    } else {
      const auto [code, length] = utf8::decode(piece.text + at);
      slots[count] = automaton.classes[code];
      at += length;
    }
  }
  offsets[count] = piece.size;
  slots[count++] = automaton.class_count;
  run.tick(count);

  if (const size_t row = automaton.class_count + 1; automaton.behind.size() > row) {
    for (size_t index = 0, entry = 0; index < count; ++index) {
      slots[index] = entry = automaton.behind[(entry >> 16) * row + slots[index]];
    }
  }
  const uint32_t* const ahead = automaton.ahead.data();
  for (size_t index = count, future = 0; index--;) {
    future = ahead[future + slots[index]];
    slots[index] = future >> future_shift_;
  }
  run.tick(count);

  const uint32_t* const walk = automaton.walk.data();
  const uint8_t* const events = events_.data();
  size_t listed = 0;
  for (size_t index = 0, state = 0; index < count; ++index) {
    const size_t entry = state + slots[index];
    state = walk[entry];
    offsets[listed] = offsets[index];
    slots[listed] = events[entry];
    listed += events[entry] != 0;
  }
  return listed;
}

size_t Matcher::ask_finder(Piece piece, Scratch& scratch) const {
  const std::vector<uint32_t> found = finder_(piece.view());
  scratch.more_words.clear();
  scratch.more_words.append(found);
  scratch.shorts.clear();
  for (size_t index = 0; index + 1 < found.size(); index += 2) {
    const bool is_empty = found[index] == found[index + 1];
    scratch.shorts.push(is_empty ? Automaton::kEmpty : Automaton::kStarts);
    scratch.shorts.push(is_empty ? 0 : Automaton::kEnds);
  }
  return scratch.shorts.size();
}

}  // namespace tokenloom
