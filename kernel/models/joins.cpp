#include "models/joins.hpp"

#include "byte_alphabet.hpp"

namespace tokenloom {
namespace {

// As much of a token's first or last character as the token holds. Size 0 if it cannot be at a boundary.
struct Edge {
  uint8_t bytes[4] = {};
  uint8_t size = 0;
};

struct TokenEdges {
  Edge head, tail;
};

TokenEdges edges_of(std::string_view token, bool byte_level, Buffer<uint8_t>& raw) {
  raw.clear();
  if (!byte_level) raw.append(utf8::bytes(token), token.size());
  for (size_t at = 0; byte_level && at < token.size();) {
    const auto [code, length] = utf8::decode(utf8::bytes(token) + at);
    if (byte_of_char(code) < 0) return {};
    raw.push(byte_of_char(code));
    at += length;
  }
  TokenEdges edges;
  if (raw.empty()) return edges;
  if (!utf8::is_continuation(raw[0])) edges.head.size = std::min<size_t>(utf8::length(raw[0]), raw.size());
  edges.tail.size = 1;
  while (edges.tail.size < std::min<size_t>(4, raw.size()) &&
         utf8::is_continuation(raw.end()[-edges.tail.size])) {
    ++edges.tail.size;
  }
  std::copy_n(raw.begin(), edges.head.size, edges.head.bytes);
  std::copy_n(raw.end() - edges.tail.size, edges.tail.size, edges.tail.bytes);
  return edges;
}

}  // namespace

Joins::Joins(std::span<const Merge> merges, const Vocabulary& vocabulary, bool byte_level)
    : shapes_(1 << 16), filter_(std::bit_ceil(merges.size() / 16 + 64)) {
  std::vector<TokenEdges> edges(vocabulary.id_bound());
  Buffer<uint8_t> raw;
  vocabulary.for_each(
      [&](std::string_view token, uint32_t id) { edges[id] = edges_of(token, byte_level, raw); });
  for (const Merge& merge : merges) {
    const Edge &tail = edges[merge.left].tail, &head = edges[merge.right].head;
    if (!tail.size || !head.size) continue;
    shapes_[tail.bytes[tail.size - 1] | head.bytes[0] << 8] |= 1 << (4 * (tail.size - 1) + head.size - 1);
    const auto [word, bits] = place(load<uint32_t>(tail.bytes), load<uint32_t>(head.bytes));
    filter_[word] |= bits;
  }
}

}  // namespace tokenloom
