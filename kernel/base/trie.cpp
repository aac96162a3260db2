#include "base/trie.hpp"

#include <array>
#include <bit>
#include <numeric>

namespace tokenloom {
namespace {

constexpr uint32_t kBlock = 256;

// Finds a base whose children all fall on free slots. Only the newest blocks are searched, so the cost of a
// node is bounded and the few holes left behind are the price.
class Slots {
 public:
  Slots() {
    grow();
    base_taken_[0] = true;  // Leaves point there and find nothing.
  }
  size_t size() const { return base_taken_.size(); }

  uint32_t place(std::span<const uint8_t> labels) {
    const size_t open_words = (labels.size() == 1 ? 16 : 2) * kBlock / 64;
    while (first_free_ < free_.size() && !free_[first_free_]) ++first_free_;
    for (size_t word = std::max(first_free_, free_.size() - std::min(free_.size(), open_words));; ++word) {
      if (word == free_.size()) grow();
      for (uint64_t bits = free_[word]; bits; bits &= bits - 1) {
        const uint32_t base = (word * 64 + std::countr_zero(bits)) ^ labels[0];
        if (base_taken_[base] ||
            !std::ranges::all_of(labels, [&](uint8_t label) { return is_free(base ^ label); })) {
          continue;
        }
        base_taken_[base] = true;
        for (const uint8_t label : labels)
          free_[(base ^ label) / 64] &= ~(uint64_t{1} << (base ^ label) % 64);
        if (labels.size() == 1) first_free_ = word;
        return base;
      }
    }
  }

 private:
  bool is_free(uint32_t slot) const { return free_[slot / 64] >> slot % 64 & 1; }
  void grow() {
    free_.insert(free_.end(), kBlock / 64, ~uint64_t{0});
    base_taken_.insert(base_taken_.end(), kBlock, false);
  }

  std::vector<uint64_t> free_;
  std::vector<uint8_t> base_taken_;
  size_t first_free_ = 0;
};

// Keys that end at `depth` come first.
uint32_t rank_at(const Trie::Key& key, size_t depth) {
  return depth < key.text.size() ? static_cast<uint8_t>(key.text[depth]) + 1 : 0;
}

void stable_sort_at(std::span<Trie::Key> keys, size_t depth, std::vector<Trie::Key>& spare) {
  if (keys.size() < 24) {
    for (size_t next = 1; next < keys.size(); ++next) {
      for (size_t at = next; at && rank_at(keys[at - 1], depth) > rank_at(keys[at], depth); --at) {
        std::swap(keys[at - 1], keys[at]);
      }
    }
    return;
  }
  std::array<uint32_t, kBlock + 2> starts{};
  for (const Trie::Key& key : keys) ++starts[rank_at(key, depth) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  spare.assign(keys.begin(), keys.end());
  for (const Trie::Key& key : spare) keys[starts[rank_at(key, depth)]++] = key;
}

}  // namespace

Trie::Trie(std::vector<Key> keys) {
  constexpr uint32_t kRoot = UINT32_MAX;
  struct Subtree {
    std::span<Key> keys;
    uint32_t depth;
    uint32_t slot;
  };
  Slots slots;
  std::vector<Subtree> pending{{keys, 0, kRoot}};
  std::vector<Key> spare;
  std::vector<uint8_t> labels;
  nodes_.fill(kBlock, Node{});
  while (!pending.empty()) {
    auto [below, depth, slot] = pending.back();
    pending.pop_back();
    stable_sort_at(below, depth, spare);
    Node node = slot == kRoot ? Node{} : nodes_[slot];
    for (; !below.empty() && below[0].text.size() == depth; below = below.subspan(1))
      node.value = below[0].value;
    labels.clear();
    while (!below.empty()) {
      const char label = below[0].text[depth];
      size_t count = 1;
      while (count < below.size() && below[count].text[depth] == label) ++count;
      labels.push_back(label);
      pending.push_back({below.first(count), depth + 1, labels.back()});
      below = below.subspan(count);
    }
    if (!labels.empty()) node.base = slots.place(labels);
    nodes_.fill(slots.size() - nodes_.size(), Node{});
    for (Subtree& child : std::span(pending).last(labels.size())) {
      const uint8_t label = child.slot;
      nodes_[child.slot ^= node.base].label = label;
    }
    (slot == kRoot ? root_ : nodes_[slot]) = node;
  }
}

}  // namespace tokenloom
