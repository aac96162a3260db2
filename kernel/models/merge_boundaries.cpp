#include "models/merge_boundaries.hpp"

#include "base/byte_alphabet.hpp"

namespace tokenloom {
namespace {

// As much of a token's first or last character as the token holds. Size 0 if it cannot be at a boundary.
struct Edge {
  uint32_t bytes = 0;  // The first is the lowest.
  uint8_t size = 0;

  static Edge of(std::string_view text) {
    Edge edge;
    for (const uint8_t byte : text) edge.bytes |= uint32_t{byte} << 8 * edge.size++;
    return edge;
  }
  uint8_t first() const { return bytes; }
  uint8_t last() const { return bytes >> 8 * (size - 1); }
};

struct TokenEdges {
  Edge head, tail;
};

TokenEdges edges_of(std::string_view raw) {
  if (raw.empty()) return {};
  size_t tail_size = 1;
  while (tail_size < std::min<size_t>(4, raw.size()) && utf8::is_continuation(raw.end()[-tail_size]))
    ++tail_size;
  const size_t head_size = utf8::is_continuation(raw[0]) ? 0 : utf8::length(raw[0]);
  return {Edge::of(raw.substr(0, head_size)), Edge::of(raw.substr(raw.size() - tail_size))};
}

}  // namespace

MergeBoundaries::MergeBoundaries(std::span<const Merge> merges, const Vocabulary& vocabulary, bool byte_level)
    : partial_shapes_(1 << 16), pairs_(merges.size()) {
  std::vector<TokenEdges> edges(vocabulary.id_bound());
  Buffer<uint8_t> raw;
  vocabulary.for_each([&](std::string_view token, uint32_t id) {
    edges[id] = edges_of(byte_level ? bytes_of_token(token, raw) : token);
  });
  never_left_.fill(0xFF);
  never_right_.fill(0xFF);
  const auto take_out = [](PlaneSet& chars, Edge edge) {
    const char32_t code = utf8::decode(reinterpret_cast<const uint8_t*>(&edge.bytes)).code;
    if (code / 8 < chars.size()) chars[code / 8] &= ~(1 << code % 8);
  };
  for (const Merge& merge : merges) {
    const Edge &tail = edges[merge.left].tail, &head = edges[merge.right].head;
    if (!tail.size || !head.size) continue;
    pairs_.add(hash_of(tail.bytes, head.bytes));
    if (!byte_level) take_out(never_left_, tail), take_out(never_right_, head);
    if (!utf8::is_continuation(tail.first()) && head.size == utf8::length(head.first())) continue;
    partial_shapes_[tail.last() | head.first() << 8] |= 1 << (4 * (tail.size - 1) + head.size - 1);
  }
  pairs_.shrink();
}

void MergeBoundaries::keep_together(std::string_view text) {
  for (uint32_t before = 0; !text.empty();) {
    const Edge next = Edge::of(text.substr(0, utf8::length(text[0])));
    if (text.size() && before) pairs_.add(hash_of(before, next.bytes));
    before = next.bytes;
    text.remove_prefix(next.size);
  }
}

void MergeBoundaries::mark_cuts(const uint8_t* text, std::span<const uint32_t> wide_starts,
                                uint8_t* __restrict marks, uint8_t mark) const {
  for (const uint32_t at : wide_starts) {
    if (at >= 3 && are_wide(text + at)) marks[at] |= mark * !may_join_wide(text + at);
  }
}

}  // namespace tokenloom
