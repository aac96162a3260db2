#include "models/ranked_merges.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <tuple>

namespace tokenloom {
namespace {

class Joiner {
 public:
  Joiner(const Vocabulary& vocabulary, std::span<const double> ranks)
      : vocabulary_(vocabulary), ranks_(ranks) {}

  bool is_ranked(uint32_t id) const { return id < ranks_.size() && ranks_[id] < INFINITY; }

  // Where the token's last two parts meet; 0 if joining never leaves exactly two.
  uint32_t last_seam(std::string_view token) {
    token_ = token;
    next_.assign(token.size() + 1, 0);
    previous_.resize(token.size() + 1);
    size_t parts = 0;
    for (uint32_t at = 0; at < token.size(); at = next_[at], ++parts) {
      next_[at] = std::min<size_t>(at + utf8::length(token[at]), token.size());
      previous_[next_[at]] = at;
    }
    for (uint32_t at = 0; at < token.size(); at = next_[at]) consider(at);
    while (!pending_.empty()) {
      const auto [rank, start, end] = pending_.top();
      pending_.pop();
      if (parts == 2 || !next_[start] || next_[next_[start]] != end) continue;
      next_[next_[start]] = 0;
      next_[start] = end;
      previous_[end] = start;
      --parts;
      consider(start);
      if (start) consider(previous_[start]);
    }
    return parts == 2 ? next_[0] : 0;
  }

 private:
  void consider(uint32_t start) {
    const uint32_t end = next_[next_[start]];
    if (!end) return;
    const uint32_t id = vocabulary_.find(token_.substr(start, end - start));
    if (is_ranked(id)) pending_.emplace(ranks_[id], start, end);
  }

  using Join = std::tuple<double, uint32_t, uint32_t>;
  const Vocabulary& vocabulary_;
  std::span<const double> ranks_;
  std::string_view token_;
  // By the byte at which a part starts. `next_` is 0 where none does.
  std::vector<uint32_t> next_, previous_;
  std::priority_queue<Join, std::vector<Join>, std::greater<>> pending_;
};

}  // namespace

std::vector<Merge> merges_of_ranks(const Vocabulary& vocabulary, std::span<const double> ranks) {
  Joiner joiner(vocabulary, ranks);
  std::vector<Merge> merges;
  vocabulary.for_each([&](std::string_view token, uint32_t id) {
    const uint32_t seam = joiner.is_ranked(id) ? joiner.last_seam(token) : 0;
    if (!seam) return;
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
