// Keeps the count of every pair of neighbouring symbols while pairs are merged. A merge visits only the
// places where its pair stands, so the length of a piece does not matter.
#pragma once

#include <functional>
#include <optional>
#include <queue>
#include <tuple>

#include "base/buffer.hpp"

namespace tokenloom {

class BpeTrainer {
 public:
  // Piece i is symbols[bounds[i]] to symbols[bounds[i + 1]]. `poll` is called now and then, and may throw.
  BpeTrainer(std::span<const uint32_t> symbols, std::span<const int64_t> bounds,
             std::span<const int64_t> counts, uint32_t symbol_count, const std::function<void()>& poll);

  // The count and the symbols of the commonest pair that was not offered before. Lower symbols win a tie.
  std::optional<std::tuple<uint64_t, uint32_t, uint32_t>> offer();
  // Joins the pair that was offered last into the next free symbol.
  void merge();

 private:
  // Every place of a pair appears at once, when the newer of its symbols is made. So its list never grows
  // after that, and its count only falls.
  struct Pair {
    uint32_t left, right;
    uint64_t count = 0;
    uint64_t first_place = 0;
    uint32_t place_count = 0;
    bool was_queued = false;
  };
  // One for each original symbol. Where a symbol starts: the pair that starts there, and the piece's count.
  // In the last slot of a longer symbol: kInside, and where that symbol starts.
  struct Slot {
    uint32_t pair, value;
  };
  static constexpr uint32_t kNone = 0, kInside = 1;
  struct Candidate {
    uint64_t count, inverted_symbols;
    uint32_t pair;
    auto operator<=>(const Candidate&) const = default;
  };

  uint32_t new_pair(uint32_t left, uint32_t right);
  void place(uint32_t pair, uint32_t at);
  void make_lists(uint32_t first_pair, uint64_t spare, uint64_t spare_end);
  void enqueue(uint32_t first_pair);

  Buffer<Slot> slots_;
  Buffer<Pair> pairs_;
  Buffer<uint32_t> places_;
  Buffer<Slot> fresh_;  // The pairs that the merge in hand has made, each with its place.
  // By symbol: its slots, and the latest pairs in which it stands before and after a new symbol.
  std::vector<uint32_t> widths_, before_, after_;
  // Most pairs stay rare, so the queue holds only those whose count has reached the floor.
  std::priority_queue<Candidate> queue_;
  uint64_t floor_ = 1 << 16;
  uint32_t offered_ = kNone;
};

}  // namespace tokenloom
