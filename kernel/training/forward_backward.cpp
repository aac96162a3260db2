#include "training/forward_backward.hpp"

#include <atomic>

#include "base/thread_pool.hpp"

namespace tokenloom {
namespace {

std::vector<Trie::Key> keys_of(PackedTexts tokens) {
  std::vector<Trie::Key> keys;
  for (uint32_t id = 0; id < tokens.size(); ++id) keys.push_back({tokens[id], id});
  return keys;
}

}  // namespace

// With rest(i) the chance of the text from i on, a path that has reached `start` takes a token with the
// chance p(token) * rest(end) / rest(start). Only ratios of neighbouring rests are kept, so a long text does
// not underflow and no logarithm is needed.
struct ForwardBackward::Walker {
  struct Edge {
    uint32_t start, end, id;
    double weight;
  };
  const Trie& trie;
  std::span<const double> chances;
  Buffer<Edge> edges = {};
  Buffer<double> ratios = {}, reached = {};

  // `visit(id, share)` gets each token that fits somewhere, with the share of the paths that take it there.
  template <typename Visit>
  void walk(std::string_view text, size_t longest, Visit visit) {
    const uint32_t size = text.size();
    double* const ratio = ratios.reset(size);  // rest(i + 1) / rest(i)
    edges.clear();
    for (uint32_t start = size; start--;) {
      ratio[start] = 1;
      if (utf8::is_continuation(text[start])) continue;
      double scale = 1, total = 0;
      Trie::Node node = trie.root();
      for (uint32_t end = start; end < size && end - start < longest && trie.step(node, text[end]);) {
        scale *= ratio[end++];
        if (node.value == kNoId) continue;
        edges.push({start, end, node.value, chances[node.value] * scale});
        total += chances[node.value] * scale;
      }
      ratio[start] = 1 / total;
    }
    std::fill_n(reached.reset(size + 1), size + 1, 0.0);
    reached[0] = 1;
    for (const Edge* edge = edges.end(); edge != edges.begin();) {
      --edge;
      const double share = reached[edge->start] * (edge->weight * ratio[edge->start]);
      reached[edge->end] += share;
      visit(edge->id, share);
    }
  }
};

ForwardBackward::ForwardBackward(PackedTexts tokens) : trie_(keys_of(tokens)) {}

void ForwardBackward::expect(std::span<const double> chances, PackedTexts pieces,
                             std::span<const int64_t> counts, size_t threads, std::span<int64_t> uses) const {
  constexpr size_t kTask = 64;
  std::atomic<size_t> next = 0;
  std::atomic<bool> lacks_memory = false;
  const auto work = [&](bool) {
    try {
      Walker walker{trie_, chances};
      std::vector<int64_t> own(uses.size());
      for (size_t first; (first = next.fetch_add(kTask)) < pieces.size();) {
        for (size_t index = first; index < std::min(first + kTask, pieces.size()); ++index) {
          const double units = counts[index] * kUnit;
          walker.walk(pieces[index], SIZE_MAX, [&](uint32_t id, double share) {
            own[id] += static_cast<int64_t>(share * units + 0.5);
          });
        }
      }
      for (size_t id = 0; id < own.size(); ++id) __atomic_fetch_add(&uses[id], own[id], __ATOMIC_RELAXED);
    } catch (const std::bad_alloc&) {
      lacks_memory = true;
    }
  };
  run_on_threads(std::min(threads - 1, pieces.size() / kTask), work, [] {});
  if (lacks_memory) throw std::bad_alloc();
}

void ForwardBackward::split_lengths(std::span<const double> chances, PackedTexts texts,
                                    std::span<double> lengths) const {
  Walker walker{trie_, chances};
  for (size_t index = 0; index < texts.size(); ++index) {
    walker.walk(texts[index], texts[index].size() - 1,
                [&](uint32_t, double share) { lengths[index] += share; });
  }
}

}  // namespace tokenloom
