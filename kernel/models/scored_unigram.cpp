// A sum in 32 bits is rounded more coarsely the larger it grows, so the text before a word can decide between
// two paths through it that are almost equally good. A word's ids are therefore cached with a tolerance: how
// large the sum before it may be without any rounding changing them. Past that, the word is searched again.
#include "models/scored.hpp"

namespace tokenloom {
namespace {

// Past this, sentencepiece subtracts the sum from all open paths.
constexpr double kLargestSum = 100000;
// A tolerance of n stands for sums below n times this.
constexpr double kToleranceUnit = kLargestSum / 32;
constexpr uint32_t kLongestCached = 160;

class ScoredUnigram final : public ScoredModel {
 public:
  ScoredUnigram(std::shared_ptr<const Vocabulary> vocabulary, const ScoredOptions& options,
                double unknown_score, bool rounds, std::string marker, Hidden hidden)
      : ScoredModel(std::move(vocabulary), options, std::move(hidden)),
        scores_(options.scores.begin(), options.scores.end()),
        trie_(trie_of_scored()),
        unknown_score_(unknown_score),
        rounds_(rounds),
        marker_(is_hidden(vocabulary_->find(marker)) ? "" : std::move(marker)) {
    for (size_t at = 0; at < std::min<size_t>(marker_.size(), 4); ++at) {
      marker_bytes_ |= uint32_t{static_cast<uint8_t>(marker_[at])} << 8 * at;
      marker_mask_ |= uint32_t{0xFF} << 8 * at;
    }
  }

 private:
  // The best path that ends at an offset. The id of an unknown character is kNoId.
  struct Node {
    double score, runner_up;
    uint32_t id, size;  // Of its last token. The size is 0 while no path ends here.
  };
  struct Lattice {
    Node* nodes;
    double reach;  // No path's score was further from 0.
  };

  Trie trie_of_scored() const {
    std::vector<Trie::Key> keys;
    vocabulary_->for_each([&](std::string_view token, uint32_t id) {
      if (id < scores_.size() && scores_[id] > -INFINITY && !is_hidden(id)) keys.push_back({token, id});
    });
    return Trie(std::move(keys));
  }

  double rounded(double sum) const { return rounds_ ? static_cast<float>(sum) : sum; }

  Lattice search(const Job& job, Span word, float sum) const {
    const uint8_t* const text = job.piece.text + word.start;
    const uint32_t size = word.end - word.start;
    Node* const nodes = reinterpret_cast<Node*>(job.scratch.bytes.reset(sizeof(Node) * (size + size_t{1})));
    std::fill_n(nodes, size + 1, Node{-HUGE_VAL, -HUGE_VAL, kNoId, 0});
    nodes[0].score = rounds_ ? sum : 0;
    double reach = 0;
    for (uint32_t start = 0, frontier = 0; start < size; start += utf8::length(text[start])) {
      if (const double offset = nodes[start].score; rounds_ && std::abs(offset) > kLargestSum) {
        for (uint32_t at = start; at <= frontier; ++at) nodes[at].score = rounded(nodes[at].score - offset);
      }
      const auto offer = [&](uint32_t end, uint32_t id, double own) {
        Node& node = nodes[end];
        const double score = rounded(nodes[start].score + own);
        reach = std::max(reach, std::abs(score));
        frontier = std::max(frontier, end);
        if (node.size && !(score > node.score)) return void(node.runner_up = std::max(node.runner_up, score));
        node = {score, node.score, id, end - start};
      };
      const uint32_t char_end = start + utf8::length(text[start]);
      bool knows_char = false;
      uint32_t end = start;
      for (Trie::Node node = trie_.root(); end < size && trie_.step(node, text[end++]);) {
        if (node.value == kNoId) continue;
        offer(end, node.value, scores_[node.value]);
        knows_char |= end == char_end;
      }
      if (!knows_char) offer(char_end, kNoId, unknown_score_);
      job.run.tick(end - start);
    }
    return {nodes, reach};
  }

  // Returns the sum after the word.
  float emit_path(const Job& job, Span word, const Node* nodes) const {
    const uint32_t size = word.end - word.start;
    Buffer<uint32_t>& ends = job.scratch.more_words;
    ends.clear();
    for (uint32_t end = size; end; end -= nodes[end].size) ends.push(end);
    for (size_t index = ends.size(); index--;) {
      const Node& node = nodes[ends[index]];
      const uint32_t end = word.start + ends[index], start = end - node.size;
      const bool follows_unknown = start > word.start && nodes[start - word.start].id == kNoId;
      node.id == kNoId ? emit_unknown(job, start, end, follows_unknown) : job.emit(node.id, start, end);
    }
    return nodes[size].score;
  }

  // Each of at most `size` additions is off by at most 2^-24 of the sum, on either of two paths, both in the
  // search from 0 and in the real one. The best path stays the best while its narrowest lead exceeds that.
  uint32_t tolerance(Lattice lattice, uint32_t size) const {
    double lead = HUGE_VAL;
    for (uint32_t end = size; end; end -= lattice.nodes[end].size) {
      // The ids alone would not say what an unknown run adds to the sum.
      if (lattice.nodes[end].id == kNoId) return 0;
      lead = std::min(lead, lattice.nodes[end].score - lattice.nodes[end].runner_up);
    }
    const double largest = std::min(lead * 0x1p23 / (size + 1), kLargestSum) - 2 * lattice.reach - 1;
    return largest > 0 ? largest / kToleranceUnit : 0;
  }

  uint32_t end_of_word(const Piece& piece, uint32_t start) const {
    if (marker_.empty()) return piece.size;
    for (uint32_t at = start + 1; at < piece.size; ++at) {
      const auto* found =
          static_cast<const uint8_t*>(std::memchr(piece.text + at, marker_[0], piece.size - at));
      if (!found) break;
      at = found - piece.text;
      if ((load<uint32_t>(found) & marker_mask_) == marker_bytes_) return at;
    }
    return piece.size;
  }

  void encode(const Job& job) const override {
    const Piece& piece = job.piece;
    uint32_t bounds[kLookupBatch + 1];
    float sum = 0;
    for (uint32_t start = 0; start < piece.size;) {
      size_t count = 0;
      for (bounds[0] = start; count < kLookupBatch && start < piece.size;)
        bounds[++count] = start = end_of_word(piece, start);
      const std::span<const uint32_t> words(bounds, count + 1);
      sum = job.spans || !job.run.cache ? search_words(job, words, sum) : look_up_words(job, words, sum);
    }
  }

  float search_words(const Job& job, std::span<const uint32_t> bounds, float sum) const {
    for (size_t index = 1; index < bounds.size(); ++index) {
      const Span word{bounds[index - 1], bounds[index]};
      sum = emit_path(job, word, search(job, word, sum).nodes);
    }
    return sum;
  }

  // In the cache, a word's ids are followed by its tolerance, as a number past the ids.
  float look_up_words(const Job& job, std::span<const uint32_t> bounds, float sum) const {
    Buffer<uint32_t>&ids = *job.run.ids, &cached = job.scratch.words;
    const uint32_t id_bound = scores_.size();
    const size_t first = ids.size();
    cache_lookup_all(job.run, job.piece.text, bounds, kPartOfPiece, [&](uint32_t start, uint32_t end) {
      if (end - start > kLongestCached) return ids.push(id_bound);
      const Lattice lattice = search(job, {start, end}, 0);
      const uint32_t units = tolerance(lattice, end - start);
      if (units) emit_path(job, {start, end}, lattice.nodes);
      ids.push(id_bound + units);
    });
    cached.clear();
    cached.append(ids.view().subspan(first));
    ids.truncate(first);
    const uint32_t* next = cached.data();
    for (size_t index = 0; index + 1 < bounds.size(); ++index, ++next) {
      uint32_t* out = ids.room(kLongestCached);
      float after = sum;
      for (; *next < id_bound; ++next) after += scores_[*out++ = *next];
      if (std::abs(sum) < (*next - id_bound) * kToleranceUnit) {
        ids.commit(out);
        sum = rounds_ ? after : 0;
      } else {
        sum = search_words(job, bounds.subspan(index, 2), sum);
      }
    }
    return sum;
  }

  bool starts_word(std::string_view covered) const override {
    return !marker_.empty() && covered.starts_with(marker_);
  }

  std::vector<float> scores_;
  Trie trie_;
  double unknown_score_;
  bool rounds_;
  std::string marker_;
  uint32_t marker_bytes_ = 0, marker_mask_ = 0;
};

}  // namespace

std::shared_ptr<Model> make_scored_unigram(std::shared_ptr<const Vocabulary> vocabulary,
                                           ScoredOptions options, double unknown_score, bool rounds,
                                           std::string marker, Hidden hidden) {
  return std::make_shared<ScoredUnigram>(std::move(vocabulary), options, unknown_score, rounds,
                                         std::move(marker), std::move(hidden));
}

}  // namespace tokenloom
