// Lets a character of several bytes start as one symbol, where merging is sure to make it one before anything
// else touches its bytes. That halves the merges of a word in most other scripts than Latin.
//
// Say that a character alone merges into one token, and that the last of those merges in rank has rank R. If
// no merge up to R takes that token, or joins part of the character to a neighbour, then the character's own
// merges and all others up to R do not meet. No later merge is made until both kinds are done.
#pragma once

#include "models/merges.hpp"

namespace tokenloom {

class WholeChars {
 public:
  // For a byte-level vocabulary that has every byte. `byte_ids` are their ids.
  WholeChars(std::span<const Merge> merges, const MergeTable& table, const Vocabulary& vocabulary,
             std::span<const uint32_t> byte_ids);

  // Writes the symbols to start from, and returns their end. Both buffers have kSlack.
  uint32_t* spell(const uint8_t* text, uint32_t size, uint32_t* out) const;

 private:
  // Ranks are counted down here, so that an entry that was never written says "never".
  static uint32_t earliness(uint32_t rank) { return MergeTable::kMostMerges - rank; }

  struct Whole {
    uint32_t id, earliness;
  };

  std::array<uint32_t, 256> byte_ids_;
  Pages wholes_;  // By code point, up to the end of the Basic Multilingual Plane.
  Pages breaks_;  // By the two bytes at a boundary: the earliest merge there that takes part of a character.
};

}  // namespace tokenloom
