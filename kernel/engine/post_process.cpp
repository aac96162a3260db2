#include "engine/post_process.hpp"

#include <algorithm>
#include <stdexcept>

namespace tokenloom {
namespace {

void check_bounds(std::span<const int64_t> bounds, int64_t id_count) {
  if (bounds.empty() || bounds.front() < 0 || bounds.back() > id_count || !std::ranges::is_sorted(bounds))
    throw std::out_of_range("the bounds of the rows must ascend within the ids");
}

}  // namespace

Lengths kept_lengths(Lengths lengths, bool is_pair, const Budget& budget) {
  if (budget.tokens == 0) return {0, 0};
  if (lengths[0] + lengths[1] <= budget.tokens) return lengths;
  Lengths kept = lengths;
  if (budget.strategy == Budget::kLongestFirst) {
    // The shorter text gets up to half, and the other the rest. On a tie the second counts as the longer.
    const bool shorter = lengths[0] > lengths[1];
    kept[shorter] = std::min(lengths[shorter], budget.tokens / 2);
    kept[!shorter] = budget.tokens - kept[shorter];
  } else {
    const bool target = budget.strategy == Budget::kOnlySecond;
    if (target && !is_pair) throw EncodeFailure{EncodeFailure::kNoSecondText};
    if (lengths[!target] >= budget.tokens) throw EncodeFailure{EncodeFailure::kTooShort};
    kept[target] = budget.tokens - lengths[!target];
  }
  for (const int text : {0, 1}) {
    if (kept[text] && kept[text] < lengths[text] && budget.stride >= kept[text]) {
      throw EncodeFailure{EncodeFailure::kStride, kept[text]};
    }
  }
  return kept;
}

Buffer<int64_t> measure(std::span<const int64_t> text_bounds, const Layout& layout) {
  check_bounds(text_bounds, INT64_MAX);
  Buffer<int64_t> kept;
  for (size_t text = 0; text + 1 + layout.is_pair < text_bounds.size(); text += 1 + layout.is_pair) {
    const auto length = [&](size_t index) -> size_t { return text_bounds[index + 1] - text_bounds[index]; };
    try {
      const Lengths lengths{length(text), layout.is_pair ? length(text + 1) : 0};
      for (const size_t count : kept_lengths(lengths, layout.is_pair, layout.budget)) kept.push(count);
    } catch (EncodeFailure& failure) {
      failure.item = kept.size() / 2;
      throw;
    }
  }
  return kept;
}

size_t longest_row(std::span<const int64_t> kept, const Layout& layout) {
  size_t longest = 0;
  for (size_t row = 0; row < kept.size() / 2; ++row) {
    size_t length = 0;
    for (const Layout::Slot& slot : layout.slots)
      length += slot.text < 0 ? slot.ids.size() : kept[2 * row + slot.text];
    longest = std::max(longest, length);
  }
  return longest;
}

Rows post_process(std::span<const uint32_t> ids, std::span<const int64_t> text_bounds,
                  std::span<const int64_t> kept, const Layout& layout, const Fill& fill, Column column) {
  const auto pick = [&](uint32_t id, uint32_t type_id, uint32_t attention) {
    return column == Column::kIds ? id : column == Column::kTypeIds ? type_id : attention;
  };
  check_bounds(text_bounds, ids.size());
  Rows rows;
  rows.bounds.push(0);
  rows.ids.room(kept.size() / 2 * fill.length);
  for (size_t row = 0; row < kept.size() / 2; ++row) {
    const auto ids_of = [&](const Layout::Slot& slot) -> std::span<const uint32_t> {
      if (slot.text < 0) return slot.ids;
      const size_t text = row * (1 + layout.is_pair) + slot.text, count = kept[2 * row + slot.text];
      if (text + 1 >= text_bounds.size() ||
          count > static_cast<size_t>(text_bounds[text + 1] - text_bounds[text]))
        throw std::out_of_range("a row keeps more ids than its text has");
      return ids.subspan(layout.budget.keep_end ? text_bounds[text + 1] - count : text_bounds[text], count);
    };
    size_t missing = fill.length;
    for (const Layout::Slot& slot : layout.slots) missing -= std::min(missing, ids_of(slot).size());
    if (fill.at_start) rows.ids.fill(missing, pick(fill.id, fill.type_id, 0));
    for (const Layout::Slot& slot : layout.slots) {
      column == Column::kIds ? rows.ids.append(ids_of(slot))
                             : rows.ids.fill(ids_of(slot).size(), pick(0, slot.type_id, 1));
    }
    if (!fill.at_start) rows.ids.fill(missing, pick(fill.id, fill.type_id, 0));
    rows.bounds.push(rows.ids.size());
  }
  return rows;
}

}  // namespace tokenloom
