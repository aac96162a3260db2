#include "models/ranked_merges.hpp"
#include "models/scored.hpp"

namespace tokenloom {
namespace {

class ScoredBpe final : public ScoredModel {
 public:
  ScoredBpe(std::shared_ptr<const Vocabulary> vocabulary, const ScoredOptions& options,
            std::span<const uint32_t> whole, Hidden undone, Hidden hidden)
      : ScoredModel(std::move(vocabulary), options, std::move(hidden)),
        whole_(trie_of(whole)),
        ranks_(options.scores),
        is_undone_(vocabulary_->id_bound()) {
    for (double& rank : ranks_) rank = -rank;
    undone.insert(undone.end(), hidden_.begin(), hidden_.end());
    for (const uint32_t id : undone) is_undone_.at(id) = true;
  }

 private:
  Trie trie_of(std::span<const uint32_t> ids) const {
    std::vector<Trie::Key> keys;
    for (const uint32_t id : ids) {
      if (vocabulary_->has(id) && !is_hidden(id)) keys.push_back({vocabulary_->token(id), id});
    }
    return Trie(std::move(keys));
  }

  void encode(const Job& job) const override {
    const auto [text, size, place, origins] = job.piece;
    uint32_t open = 0;
    for (uint32_t at = 0; at < size;) {
      const Trie::Match match = whole_.longest(whole_.root(), text + at, size - at);
      if (match.size) {
        join(job, open, at);
        job.emit(match.value, at, at + match.size);
        open = at += match.size;
      } else {
        at += utf8::length(text[at]);
      }
    }
    join(job, open, size);
  }

  void join(const Job& job, uint32_t start, uint32_t end) const {
    Joiner joiner(*vocabulary_, ranks_, job.scratch, &job.run);
    joiner.join(job.piece.view().substr(start, end - start), 1);
    bool follows_unknown = false;
    for (uint32_t at = 0; start + at < end; at = joiner.end_of_part(at)) {
      const Span span{start + at, start + joiner.end_of_part(at)};
      if (!emit_part(job, span, follows_unknown)) undo(job, span, follows_unknown);
    }
  }

  // False if the part has to be taken apart.
  bool emit_part(const Job& job, Span span, bool& follows_unknown) const {
    const std::string_view part = job.piece.view().substr(span.start, span.end - span.start);
    const uint32_t id = vocabulary_->find(part);
    const bool is_given = id < ranks_.size() && ranks_[id] < INFINITY && !is_undone_[id];
    if (!is_given && part.size() > utf8::length(part[0])) return false;
    is_given ? job.emit(id, span.start, span.end) : emit_unknown(job, span.start, span.end, follows_unknown);
    follows_unknown = !is_given;
    return true;
  }

  void undo(const Job& job, Span whole, bool& follows_unknown) const {
    Scratch scratch;
    Joiner joiner(*vocabulary_, ranks_, scratch, &job.run);
    for (std::vector<Span> pending{whole}; !pending.empty();) {
      const auto [start, end] = pending.back();
      pending.pop_back();
      if (emit_part(job, {start, end}, follows_unknown)) continue;
      joiner.join(job.piece.view().substr(start, end - start), 2);
      const uint32_t seam = start + joiner.end_of_part(0);
      pending.insert(pending.end(), {{seam, end}, {start, seam}});
    }
  }

  Trie whole_;
  std::vector<double> ranks_;
  std::vector<bool> is_undone_;
};

}  // namespace

std::shared_ptr<Model> make_scored_bpe(std::shared_ptr<const Vocabulary> vocabulary, ScoredOptions options,
                                       std::vector<uint32_t> whole, Hidden undone, Hidden hidden) {
  return std::make_shared<ScoredBpe>(std::move(vocabulary), options, whole, std::move(undone),
                                     std::move(hidden));
}

}  // namespace tokenloom
