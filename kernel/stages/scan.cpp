// The sweeps of patterns/automaton.py, two bytes to a step. A character's class stands at its first byte, and
// its other bytes have a class that changes nothing.
#include "stages/scan.hpp"

#include <map>

namespace tokenloom {
namespace {

constexpr uint32_t kMostClasses = 38, kMostFutures = 128, kMostStates = 64;
constexpr int kMoveBits = 16;
constexpr uint8_t kNoClass = 0;
constexpr size_t kLanes = 8, kLongLane = 112, kShortLane = 16, kTinyLane = 6;
constexpr size_t kStepsToAgree = 3;

// Runs `state = next(state, in[i])` and writes each state, in the direction of kStep.
//
// A step has to wait for the one before, so kLanes stretches go side by side, all but the first from a
// guessed state. Then each is begun again from the true one, until that leads to a state that the guess led
// to. An automaton soon forgets how it began, and at worst the lane is run twice.
template <ptrdiff_t kLength, ptrdiff_t kStep, typename In, typename Out, typename Next>
uint32_t run_lanes(const In* in, Out* out, uint32_t first, Next next) {
  uint32_t states[kLanes] = {first};
  for (ptrdiff_t at = 0; at != kLength * kStep; at += 2 * kStep) {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const ptrdiff_t place = at + lane * kLength * kStep;
      // Without `volatile` the compiler joins the two stores, which takes more time than it saves.
      volatile Out* const states_out = out;
      states_out[place] = states[lane] = next(states[lane], in[place]);
      states_out[place + kStep] = states[lane] = next(states[lane], in[place + kStep]);
    }
  }
  for (size_t lane = 1; lane < kLanes; ++lane) {
    ptrdiff_t at = lane * kLength * kStep;
    const ptrdiff_t end = at + kLength * kStep;
    uint32_t state = out[at - kStep];
    for (size_t step = 0; step < kStepsToAgree; ++step, at += kStep) out[at] = state = next(state, in[at]);
    for (; at != end && out[at] != (state = next(state, in[at])); at += kStep) out[at] = state;
  }
  return out[(kLanes * kLength - 1) * kStep];
}

// Each length of a lane has a loop of its own, in which the lanes' addresses need no registers.
template <ptrdiff_t kStep, size_t kLength = kLongLane, typename In, typename Out, typename Next>
void run_automaton(const In* in, Out* out, size_t count, Next next, uint32_t state = 0) {
  if constexpr (kLength == 0) {
    for (; count--; in += kStep, out += kStep) *out = state = next(state, *in);
  } else {
    for (constexpr ptrdiff_t kSteps = kLanes * kLength; count >= kSteps; count -= kSteps) {
      state = run_lanes<kLength, kStep>(in, out, state, next);
      in += kSteps * kStep;
      out += kSteps * kStep;
    }
    constexpr size_t kShorter = kLength > kShortLane  ? kLength - kShortLane
                                : kLength > kTinyLane ? kTinyLane
                                                      : 0;
    if (count) run_automaton<kStep, kShorter>(in, out, count, next, state);
  }
}

}  // namespace

std::shared_ptr<Stage> Scan::make(const Automaton& automaton, uint32_t cuts,
                                  std::shared_ptr<const Model> model) {
  if (automaton.class_count > kMostClasses || automaton.future_count > kMostFutures ||
      automaton.walk.size() > kMostStates * automaton.future_count) {
    return nullptr;
  }
  const std::shared_ptr<Scan> scan(new Scan(automaton, cuts, std::move(model)));
  return scan->walk_.size() <= 1 << kMoveBits ? scan : nullptr;
}

Scan::Scan(const Automaton& automaton, uint32_t cuts, std::shared_ptr<const Model> model)
    : classes_(automaton.classes), end_class_(automaton.class_count + 1), model_(std::move(model)) {
  for (char32_t code = 0; code < std::size(ascii_classes_); ++code) ascii_classes_[code] = classes_[code] + 1;
  const uint32_t class_count = end_class_ + 1, future_count = automaton.future_count;
  const uint32_t state_count = automaton.walk.size() / future_count, no_future = future_count;
  const auto future_before = [&](uint32_t future, uint32_t kind) {
    return kind == kNoClass ? future : automaton.ahead[future * automaton.symbol_count + kind - 1];
  };
  const auto walk = [&](uint32_t& state, uint32_t future) -> uint16_t {
    if (future == no_future) return 0;
    const uint32_t entry = automaton.walk[state * future_count + future];
    const bool ends = entry & Automaton::kEnds, starts = entry & Automaton::kStarts;
    state = entry >> Automaton::kEventBits;
    return (ends || starts) && cuts >> (2 * ends + starts) & 1 ? kPieceStarts : 0;
  };

  // A move is what two bytes do to each state. Few differ.
  std::map<std::vector<uint16_t>, uint32_t> moves;
  std::vector<uint32_t> move_of_futures((future_count + 1) * (future_count + 1), UINT32_MAX);
  const auto move_of = [&](uint32_t first, uint32_t second) {
    uint32_t& move = move_of_futures[first * (future_count + 1) + second];
    if (move != UINT32_MAX) return move;
    std::vector<uint16_t> row(state_count);
    for (uint32_t from = 0; from < state_count; ++from) {
      uint32_t state = from;
      const uint16_t first_mark = walk(state, first), second_mark = walk(state, second);
      row[from] = first_mark | second_mark << 8 | state;
    }
    const auto [entry, is_new] = moves.try_emplace(row, walk_.size());
    if (is_new) walk_.insert(walk_.end(), row.begin(), row.end());
    return move = entry->second;
  };

  // Two classes are read as one number, first + 256 * second. Other futures' rows fill the room between.
  const uint32_t width = (class_count + 3) / 4 * 4, side_by_side = 256 / width;
  const auto offset_of = [&](uint32_t future) {
    return future / side_by_side * 256 * class_count + future % side_by_side * width;
  };
  ahead_.resize(offset_of(future_count - 1) + 256 * class_count);
  for (uint32_t future = 0; future < future_count; ++future) {
    for (uint32_t second = 0; second < class_count; ++second) {
      const uint32_t middle = future_before(future, second);
      for (uint32_t first = 0; first < class_count; ++first) {
        const uint32_t before = future_before(middle, first);
        ahead_[offset_of(future) + first + 256 * second] =
            offset_of(before) / 4 << kMoveBits |
            move_of(first == kNoClass ? no_future : before, second == kNoClass ? no_future : middle);
      }
    }
  }
}

void Scan::classify_wide(const uint8_t* text, std::span<const uint32_t> starts,
                         uint8_t* __restrict out) const {
  for (const uint32_t at : starts) out[at] = classes_[utf8::decode(text + at).code] + 1;
}

// Turns each two classes into two marks.
void Scan::sweep(uint16_t* pairs, uint32_t* moves, size_t count) const {
  run_automaton<-1>(pairs + count - 1, moves + count - 1, count,
                    [table = ahead_.data()](uint32_t entry, uint32_t pair) {
                      return table[4 * (entry >> kMoveBits) + pair];
                    });
  run_automaton<1>(moves, pairs, count, [table = walk_.data()](uint32_t marks, uint32_t entry) -> uint32_t {
    return table[marks % kMostStates + entry % (1 << kMoveBits)];
  });
}

void Scan::apply(Piece piece, Step step) const {
  if (piece.origins) return step.next(piece);
  Run& run = step.run;
  Scratch& scratch = step.scratch();
  constexpr size_t kChunk = kLanes * kShortLane;
  size_t count = piece.size / 2 + 1;
  // Padding the text to whole lanes costs less than single steps do.
  constexpr size_t kTinyChunk = kLanes * kTinyLane;
  if (count > 2 * kTinyChunk)
    count += -count % kChunk;
  else if (count > kTinyChunk / 3)
    count = count > kTinyChunk ? 2 * kTinyChunk : kTinyChunk;
  uint16_t* const pairs = scratch.shorts.reset(count + kChunk);
  auto* const marks = reinterpret_cast<uint8_t*>(pairs);
  uint32_t* const wide = scratch.words.reset(piece.size / 2 + 1);
  const std::span wide_starts(wide, run.simd.translate(ascii_classes_, piece.text, piece.size, marks, wide));
  classify_wide(piece.text, wide_starts, marks);
  std::memset(marks + piece.size, kNoClass, 2 * kChunk);
  marks[piece.size] = end_class_;
  run.tick(piece.size);
  sweep(pairs, scratch.more_words.reset(count), count);
  marks[0] = marks[piece.size] = kPieceStarts;
  model_->apply_to_all(piece, marks, wide_starts, {run, step.depth + 2});
}

}  // namespace tokenloom
