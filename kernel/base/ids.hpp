#pragma once

#include <cstdint>
#include <span>

namespace tokenloom {

// Ids fit in 24 bits, which leaves tries and the cache a byte of the same word. The highest value means none.
inline constexpr uint32_t kNoId = (1 << 24) - 1;

// Cells of a run's ids. While it is unfinished they hold the model's input; then its ids, and kNoId.
struct Word {
  static constexpr size_t kMostAtOnce = 128;  // That a model is given.
  size_t first;
  uint32_t size;
};

// Copies all but kNoId, and returns the end. `to` may be `from`, or before it.
inline uint32_t* close_gaps(const uint32_t* from, size_t count, uint32_t* to) {
  for (const uint32_t id : std::span(from, count)) to += (*to = id) != kNoId;
  return to;
}

}  // namespace tokenloom
