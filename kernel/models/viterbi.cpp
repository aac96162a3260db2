#include "models/viterbi.hpp"

#include <cmath>
#include <numeric>

namespace tokenloom {
namespace {

// Follows each word. It is no byte of UTF-8 and no label of the trie.
constexpr uint8_t kWall = 0xFE;

// A token at a place in the text, as one number: its start, its size and its id.
struct Edge {
  static uint64_t of(uint64_t start, uint64_t size, uint32_t id) { return start << 40 | size << 24 | id; }
  static uint32_t start(uint64_t edge) { return edge >> 40; }
  static uint32_t size(uint64_t edge) { return static_cast<uint16_t>(edge >> 24); }
  static uint32_t id(uint64_t edge) { return edge & kNoId; }
};

// Walks the trie from every character, all walks one byte at a time, so that none waits for its memory and no
// branch depends on what is read.
void list_edges(const Trie& trie, std::span<const uint8_t> text, Scratch& scratch) {
  uint32_t* const starts = scratch.words.reset(text.size());
  uint32_t* const bases = scratch.more_words.reset(text.size());
  size_t count = 0;
  for (uint32_t at = 0; at < text.size(); ++at) {
    starts[count] = at;
    bases[count] = trie.root().base;
    count += !utf8::is_continuation(text[at]) & (text[at] != kWall);
  }
  scratch.longs.clear();
  for (uint32_t size = 1; count; ++size) {
    uint64_t* edges = scratch.longs.room(count);
    size_t going_on = 0;
    for (size_t index = 0; index < count; ++index) {
      const uint32_t start = starts[index];
      const uint8_t* const next = text.data() + start + size;
      Trie::Node node{bases[index]};
      const bool is_there = trie.step(node, next[-1]);
      *edges = Edge::of(start, size, node.value);
      edges += is_there & (node.value != kNoId);
      const uint32_t base = node.base & -uint32_t{is_there};
      trie.prefetch(base, *next);
      starts[going_on] = start;
      bases[going_on] = base;
      going_on += base != 0;
    }
    scratch.longs.commit(edges);
    count = going_on;
  }
}

}  // namespace

void find_best_paths(const Trie& trie, const Vocabulary& vocabulary, uint32_t* ids,
                     std::span<const Word> words, Scratch& scratch) {
  Buffer<uint8_t>& text = scratch.bytes;
  text.clear();
  for (const auto [first, size] : words) {
    text.commit(std::copy_n(ids + first, size, text.room(size)));
    text.push(kWall);
    std::fill_n(ids + first, size, kNoId);
  }
  list_edges(trie, text.view(), scratch);

  const size_t edge_count = scratch.longs.size();
  uint64_t* const sorted = scratch.longs.room(edge_count + 2 * text.size());
  uint64_t *const best_score = sorted + edge_count, *const best_edge = best_score + text.size();
  uint32_t* const places = scratch.words.reset(text.size() + 1);
  std::fill_n(places, text.size() + 1, 0);
  for (const uint64_t edge : scratch.longs) {
    ++places[Edge::start(edge) + 1];
    vocabulary.prefetch_score(Edge::id(edge));
  }
  std::partial_sum(places, places + text.size(), places);
  for (const uint64_t edge : scratch.longs) sorted[places[Edge::start(edge)]++] = edge;

  std::fill_n(best_score, text.size(), std::bit_cast<uint64_t>(-HUGE_VAL));
  for (size_t start = 0; const Word& word : words)
    best_score[std::exchange(start, start + word.size + 1)] = 0;
  for (const uint64_t edge : std::span(sorted, edge_count)) {
    const uint32_t start = Edge::start(edge), end = start + Edge::size(edge);
    const double score = std::bit_cast<double>(best_score[start]) + vocabulary.score(Edge::id(edge));
    const double so_far = std::bit_cast<double>(best_score[end]);
    // A tie goes to the token that starts first.
    best_edge[end] ^= (best_edge[end] ^ edge) & -uint64_t{score > so_far};
    best_score[end] = std::bit_cast<uint64_t>(std::max(so_far, score));
  }

  const uint64_t* edge_before = best_edge;
  for (const auto [first, size] : words) {
    for (uint32_t end = size; end; end -= Edge::size(edge_before[end]))
      ids[first + end - 1] = Edge::id(edge_before[end]);
    edge_before += size + 1;
  }
}

}  // namespace tokenloom
