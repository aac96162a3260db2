// A double-array trie over UTF-8: one memory access for each byte.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/vocabulary.hpp"

namespace tokenloom {

class Trie {
 public:
  struct Key {
    std::string_view text;
    uint32_t value;
  };
  // The child for byte b is at `base ^ b`. No two nodes share a base, so the label proves the parent.
  struct Node {
    uint32_t base = 0;
    uint32_t label : 8 = 0xFF;  // No byte of UTF-8.
    uint32_t value : 24 = kNoId;
  };
  struct Match {
    uint32_t value = kNoId;
    uint32_t size = 0;
  };

  // Of equal keys the last wins.
  explicit Trie(std::vector<Key> keys);

  Node root() const { return root_; }
  // Moves `node` to its child, if there is one.
  bool step(Node& node, uint8_t byte) const {
    node = nodes_[node.base ^ byte];
    return node.label == byte;
  }
  void prefetch(uint32_t base, uint8_t byte) const { __builtin_prefetch(&nodes_[base ^ byte]); }
  // The longest key that continues from `node` with at least one byte of the text.
  Match longest(Node node, const uint8_t* text, size_t size) const {
    Match match;
    for (uint32_t at = 0; at < size && step(node, text[at++]);) {
      if (node.value != kNoId) match = {node.value, at};
    }
    return match;
  }

 private:
  Node root_;
  Buffer<Node> nodes_;
};

}  // namespace tokenloom
