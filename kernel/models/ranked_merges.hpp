// Merges for a vocabulary that lists none, because any two neighbours that spell a token may be joined.
#pragma once

#include "models/merges.hpp"

namespace tokenloom {

// `ranks` is by id. The lowest rank is joined first, then the leftmost; infinity is never joined.
//
// Wherever a token forms, no join has crossed its ends, so the joins inside it are those that it gets as a
// text of its own. Hence each token only ever forms from one pair, and that pair is its merge.
std::vector<Merge> merges_of_ranks(const Vocabulary& vocabulary, std::span<const double> ranks);

}  // namespace tokenloom
