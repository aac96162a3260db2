// Unigram's search for the best path, for many words at once.
#pragma once

#include "base/trie.hpp"
#include "engine/stage.hpp"

namespace tokenloom {

// The slots of each word hold its bytes, and each of its characters is a token. Leaves ids and kNoId there.
void find_best_paths(const Trie& trie, const Vocabulary& vocabulary, uint32_t* ids,
                     std::span<const Word> words, Scratch& scratch);

}  // namespace tokenloom
