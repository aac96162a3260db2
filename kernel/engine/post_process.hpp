// Encoded texts to rows: truncation, the template and padding.
#pragma once

#include <array>

#include "engine/batch.hpp"

namespace tokenloom {

struct Budget {
  enum Strategy { kLongestFirst, kOnlyFirst, kOnlySecond };
  size_t tokens;  // For the texts alone.
  size_t stride;
  Strategy strategy;
  bool keep_end;
};

using Lengths = std::array<size_t, 2>;

// How many tokens each text of a row keeps.
Lengths kept_lengths(Lengths lengths, bool is_pair, const Budget& budget);

struct Layout {
  // Fixed ids, or the place of a text.
  struct Slot {
    std::vector<uint32_t> ids;
    int text;  // 0, 1, or -1 for none.
    uint32_t type_id;
  };
  std::vector<Slot> slots;
  bool is_pair;
  Budget budget;
};

struct Fill {
  size_t length;  // Longer rows stay as they are.
  bool at_start;
  uint32_t id, type_id;
};

// `texts` has one row for each text, or two for each pair. Returns two lengths for each row of the result.
Buffer<int64_t> measure(std::span<const int64_t> text_bounds, const Layout& layout);

// The length of the longest row before padding.
size_t longest_row(std::span<const int64_t> kept, const Layout& layout);

enum class Column { kIds, kTypeIds, kAttention };
Rows post_process(std::span<const uint32_t> ids, std::span<const int64_t> text_bounds,
                  std::span<const int64_t> kept, const Layout& layout, const Fill& fill, Column column);

}  // namespace tokenloom
