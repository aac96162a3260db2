#include "models/ranked_merges.hpp"

#include <algorithm>

namespace tokenloom {

size_t Joiner::join(std::string_view text, size_t fewest) {
  text_ = text;
  scratch_.bytes.clear();
  next_ = scratch_.words.reset(text.size() + 1);
  uint32_t* const previous = scratch_.more_words.reset(text.size() + 1);
  std::fill_n(next_, text.size() + 1, 0);
  size_t parts = 0;
  for (uint32_t at = 0; at < text.size(); at = next_[at], ++parts) {
    next_[at] = std::min<size_t>(at + utf8::length(text[at]), text.size());
    previous[next_[at]] = at;
  }
  for (uint32_t at = 0; at < text.size(); at = next_[at]) consider(at);
  while (!pending().empty()) {
    std::pop_heap(pending().begin(), pending().end());
    const auto [rank, start, end] = pending().back();
    scratch_.bytes.truncate(scratch_.bytes.size() - sizeof(Join));
    if (parts == fewest || !next_[start] || next_[next_[start]] != end) continue;
    next_[next_[start]] = 0;
    next_[start] = end;
    previous[end] = start;
    --parts;
    consider(start);
    if (start) consider(previous[start]);
  }
  return parts;
}

void Joiner::consider(uint32_t start) {
  const uint32_t end = next_[next_[start]];
  if (!end) return;
  if (run_) run_->tick();
  const uint32_t id = vocabulary_.find(text_.substr(start, end - start));
  if (!is_ranked(id)) return;
  scratch_.bytes.commit(scratch_.bytes.room(sizeof(Join)) + sizeof(Join));
  pending().back() = {ranks_[id], start, end};
  std::push_heap(pending().begin(), pending().end());
}

std::vector<Merge> merges_of_ranks(const Vocabulary& vocabulary, std::span<const double> ranks) {
  Scratch scratch;
  Joiner joiner(vocabulary, ranks, scratch);
  std::vector<Merge> merges;
  vocabulary.for_each([&](std::string_view token, uint32_t id) {
    if (!joiner.is_ranked(id) || joiner.join(token, 2) != 2) return;
    const uint32_t seam = joiner.end_of_part(0);
    const Merge merge{vocabulary.find(token.substr(0, seam)), vocabulary.find(token.substr(seam)), id};
    if (merge.left != kNoId && merge.right != kNoId) merges.push_back(merge);
  });
  // Merges cannot share a rank. In a run of one character, the longer first is the same as the leftmost.
  std::ranges::stable_sort(merges, {}, [&](Merge merge) {
    return std::pair(ranks[merge.merged], ~vocabulary.token(merge.merged).size());
  });
  return merges;
}

}  // namespace tokenloom
