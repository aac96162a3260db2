// Stretches of a text, given as their ascending starts and ends.
#pragma once

#include <algorithm>
#include <vector>

namespace tokenloom {

// For a span that stops at `end`. `passed` of the starts and ends are not beyond the span's start.
template <typename Position>
bool overlaps_after(const std::vector<Position>& stretches, size_t passed, Position end) {
  return passed % 2 || (passed < stretches.size() && stretches[passed] < end);
}

template <typename Position>
bool overlaps(const std::vector<Position>& stretches, Position start, Position end) {
  return overlaps_after(stretches, std::ranges::upper_bound(stretches, start) - stretches.begin(), end);
}

}  // namespace tokenloom
