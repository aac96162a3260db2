#include "training/bpe_trainer.hpp"

#include <unordered_map>

#include "base/errors.hpp"

namespace tokenloom {

BpeTrainer::BpeTrainer(std::span<const uint32_t> symbols, std::span<const int64_t> bounds,
                       std::span<const int64_t> counts, uint32_t symbol_count,
                       const std::function<void()>& poll)
    : widths_(symbol_count, 1), before_(symbol_count), after_(symbol_count) {
  pairs_.fill(2, {UINT32_MAX, UINT32_MAX});
  std::unordered_map<uint64_t, uint32_t> known;
  std::vector<uint32_t> recent(1 << 18);
  const auto pair_of = [&](uint32_t left, uint32_t right) {
    uint32_t& pair = recent[(left * 509 + right) % recent.size()];
    if (pairs_[pair].left == left && pairs_[pair].right == right) return pair;
    uint32_t& stored = known[uint64_t{left} << 32 | right];
    return pair = stored = stored ? stored : new_pair(left, right);
  };
  slots_.room(symbols.size() + 1);
  slots_.push({kNone, 0});
  for (size_t piece = 0; piece < counts.size(); ++piece) {
    // A count that does not fit in a slot is spread over copies of the piece.
    for (uint64_t rest = counts[piece], count; (count = std::min<uint64_t>(rest, UINT32_MAX));
         rest -= count) {
      for (int64_t at = bounds[piece], end = bounds[piece + 1]; at < end; ++at) {
        if (slots_.size() % (1 << 20) == 0) poll();
        slots_.push({kNone, static_cast<uint32_t>(count)});
        if (at + 1 < end) place(pair_of(symbols[at], symbols[at + 1]), slots_.size() - 1);
      }
    }
  }
  // Each merge at a place makes at most two pairs, and those are numbered in 32 bits too.
  if (slots_.size() > UINT32_MAX / 3) throw EncodeFailure{EncodeFailure::kTooLong};
  make_lists(2, 0, 0);
  for (uint32_t at = 0; at < slots_.size(); ++at) {
    Pair& pair = pairs_[slots_[at].pair];
    if (slots_[at].pair != kNone) places_[pair.first_place + pair.place_count++] = at;
  }
  enqueue(2);
}

uint32_t BpeTrainer::new_pair(uint32_t left, uint32_t right) {
  pairs_.push({left, right});
  return pairs_.size() - 1;
}

void BpeTrainer::place(uint32_t pair, uint32_t at) {
  slots_[at].pair = pair;
  pairs_[pair].count += slots_[at].value;
  ++pairs_[pair].place_count;
}

// Gives each new pair an empty list of the right size, in the spare stretch while that lasts.
void BpeTrainer::make_lists(uint32_t first_pair, uint64_t spare, uint64_t spare_end) {
  for (Pair& pair : std::span(pairs_.begin() + first_pair, pairs_.end())) {
    const uint32_t size = std::exchange(pair.place_count, 0);
    const bool fits = spare + size <= spare_end;
    pair.first_place = fits ? std::exchange(spare, spare + size) : places_.size();
    if (!fits) places_.commit(places_.room(size) + size);
  }
}

void BpeTrainer::enqueue(uint32_t first_pair) {
  for (uint32_t index = first_pair; index < pairs_.size(); ++index) {
    Pair& pair = pairs_[index];
    if (pair.count < floor_ || std::exchange(pair.was_queued, true)) continue;
    queue_.push({pair.count, ~(uint64_t{pair.left} << 32 | pair.right), index});
  }
}

std::optional<std::tuple<uint64_t, uint32_t, uint32_t>> BpeTrainer::offer() {
  for (;;) {
    if (queue_.empty()) {
      if (floor_ == 1) return std::nullopt;
      floor_ /= 4;
      enqueue(2);
      continue;
    }
    Candidate best = queue_.top();
    queue_.pop();
    Pair& pair = pairs_[best.pair];
    if (std::exchange(best.count, pair.count) == pair.count) {
      offered_ = best.pair;
      return {{pair.count, pair.left, pair.right}};
    }
    if ((pair.was_queued = pair.count >= floor_)) queue_.push(best);
  }
}

void BpeTrainer::merge() {
  const Pair chosen = pairs_[offered_];
  const uint32_t symbol = widths_.size(), first_new = pairs_.size();
  const uint32_t left_width = widths_[chosen.left], width = left_width + widths_[chosen.right];
  widths_.push_back(width), before_.push_back(kNone), after_.push_back(kNone);
  const auto renew = [&](uint32_t& pair, uint32_t left, uint32_t right, uint32_t at) {
    if (pair < first_new) pair = new_pair(left, right);
    place(pair, at);
    fresh_.push({pair, at});
  };
  fresh_.clear();
  const uint32_t* const places = places_.data() + chosen.first_place;
  // Places ascend, so of three equal symbols the first two are joined.
  for (uint32_t index = 0; index < chosen.place_count; ++index) {
    __builtin_prefetch(&slots_[places[std::min(index + 12, chosen.place_count - 1)]]);
    const uint32_t at = places[index], count = slots_[at].value;
    if (slots_[at].pair != offered_) continue;
    const uint32_t previous = slots_[at - 1].pair == kInside ? slots_[at - 1].value : at - 1;
    const uint32_t ahead = slots_[previous].pair, behind = slots_[at + left_width].pair;
    slots_[at].pair = kNone;
    slots_[at + left_width] = slots_[at + width - 1] = {kInside, at};
    if (ahead != kNone) {
      pairs_[ahead].count -= count;
      renew(before_[pairs_[ahead].left], pairs_[ahead].left, symbol, previous);
    }
    if (behind != kNone) {
      pairs_[behind].count -= count;
      renew(after_[pairs_[behind].right], symbol, pairs_[behind].right, at);
    }
  }
  make_lists(first_new, chosen.first_place, chosen.first_place + chosen.place_count);
  for (const auto [pair, at] : fresh_) places_[pairs_[pair].first_place + pairs_[pair].place_count++] = at;
  enqueue(first_new);
}

}  // namespace tokenloom
