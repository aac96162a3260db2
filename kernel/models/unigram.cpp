#include <bitset>
#include <cmath>

#include "models/model.hpp"
#include "models/viterbi.hpp"

namespace tokenloom {
namespace {

constexpr double kUnknownPenalty = 10;
constexpr char32_t kPlane = 0x10000;

class Unigram final : public Model {
 public:
  Unigram(std::shared_ptr<const Vocabulary> vocabulary, uint32_t unknown_id, bool byte_fallback,
          Hidden hidden)
      : Model(std::move(vocabulary), std::move(hidden)),
        trie_(trie_of_visible()),
        fallback_(fallback_ids(*vocabulary_, byte_fallback)),
        unknown_id_(unknown_id) {
    bool sums_are_finite = true;
    for (uint32_t id = 0; id < vocabulary_->id_bound(); ++id) {
      sums_are_finite &= std::abs(vocabulary_->score(id)) < 1e300;
      unknown_score_ = std::min(unknown_score_, vocabulary_->score(id));
    }
    unknown_score_ -= kUnknownPenalty;
    if (!sums_are_finite) return;
    vocabulary_->for_each([&](std::string_view token, uint32_t id) {
      if (!token.empty() && token.size() == utf8::length(token[0]) && !is_hidden(id)) set_plain(token, true);
    });
    if (unknown_id_ != kNoId && !vocabulary_->token(unknown_id_).empty())
      set_plain(vocabulary_->token(unknown_id_), false);
  }

 private:
  // For each offset, the best path that ends there: its score, and the id and the size of its last token.
  struct Lattice {
    uint64_t* scores;
    uint32_t* ids;
    uint32_t* sizes;  // 0 while no path ends there.

    // Only a strictly better path wins, so a tie goes to the token that starts first.
    bool offer(uint32_t end, double score, uint32_t id, uint32_t size) const {
      if (sizes[end] && !(score > std::bit_cast<double>(scores[end]))) return false;
      scores[end] = std::bit_cast<uint64_t>(score);
      ids[end] = id;
      sizes[end] = size;
      return true;
    }
  };

  Lattice find_paths(const Job& job) const {
    const auto [text, size, place, origins] = job.piece;
    const Lattice lattice{job.scratch.longs.reset(size + 1), job.scratch.words.reset(size + 1),
                          job.scratch.more_words.reset(size + 1)};
    std::fill_n(lattice.sizes, size + 1, 0);
    lattice.scores[0] = std::bit_cast<uint64_t>(0.0);
    const Vocabulary& vocabulary = *vocabulary_;
    for (uint32_t start = 0; start < size;) {
      const double so_far = std::bit_cast<double>(lattice.scores[start]);
      const uint32_t char_end = start + utf8::length(text[start]);
      bool knows_char = false;
      Trie::Node node = trie_.root();
      uint32_t end = start;
      while (end < size && trie_.step(node, text[end++])) {
        if (node.value == kNoId) continue;
        lattice.offer(end, so_far + vocabulary.score(node.value), node.value, end - start);
        knows_char |= end == char_end;
      }
      if (!knows_char && lattice.offer(char_end, so_far + unknown_score_, unknown_id_, char_end - start) &&
          unknown_id_ == kNoId) {
        job.fail_at(start);
      }
      job.run.tick(end - start);
      start = char_end;
    }
    return lattice;
  }

  void set_plain(std::string_view text, bool is_plain) {
    if (const char32_t code = utf8::decode(utf8::bytes(text)).code; code < kPlane) plain_[code] = is_plain;
  }

  bool is_plain(const Piece& piece) const {
    bool all = true;
    for (uint32_t at = 0; at < piece.size;) {
      const auto [code, length] = utf8::decode(piece.text + at);
      all &= plain_[std::min(code, kPlane)];
      at += length;
    }
    return all;
  }

  void finish(std::span<const Word> words, const Step& step) const override {
    find_best_paths(trie_, *vocabulary_, step.run.ids->data(), words, step.scratch());
  }

  void encode(const Job& job) const override {
    const Piece& piece = job.piece;
    if (!job.spans && piece.size <= longest_put_off_ && is_plain(piece)) {
      Buffer<uint32_t>& ids = *job.run.ids;
      ids.commit(std::copy_n(piece.text, piece.size, ids.room(piece.size)));
      return job.run.put_off(ids.size() - piece.size);
    }
    const Lattice lattice = find_paths(job);
    // The path is known from its end, so the scores give way to a link from each token's start to its end.
    uint64_t* const ends = lattice.scores;
    for (uint32_t end = job.piece.size; end;) {
      uint32_t start = end - lattice.sizes[end];
      while (lattice.ids[end] == unknown_id_ && start && lattice.ids[start] == unknown_id_)
        start -= lattice.sizes[start];
      ends[start] = end;
      end = start;
    }
    for (uint32_t start = 0; start < job.piece.size; start = ends[start]) {
      const uint32_t end = ends[start];
      lattice.ids[end] == unknown_id_ ? emit_unknown(job, start, end)
                                      : job.emit(lattice.ids[end], start, end);
    }
  }

  // A fused run is looked up once more, and falls back to bytes only if all of them are there.
  void emit_unknown(const Job& job, uint32_t start, uint32_t end) const {
    const std::string_view run = job.piece.view().substr(start, end - start);
    if (const uint32_t id = find_visible(run); id != kNoId) return job.emit(id, start, end);
    if (std::ranges::any_of(run, [&](uint8_t byte) { return fallback_[byte] == kNoId; })) {
      return job.emit(unknown_id_, start, end);
    }
    for (const uint8_t byte : run) job.emit(fallback_[byte], start, end);
  }

  std::string spelling(uint32_t id, std::string_view covered, bool) const override {
    return std::string(id == unknown_id_ ? covered : "");
  }

  Trie trie_;
  std::array<uint32_t, 256> fallback_;
  uint32_t unknown_id_;
  double unknown_score_ = HUGE_VAL;
  // Characters that are tokens and do not start the unknown one: a path through them never holds that.
  std::bitset<kPlane + 1> plain_;
  // A piece has at most a token for each start and length, and they are all listed.
  size_t longest_put_off_ = std::max<size_t>((1 << 17) / (vocabulary_->longest() + 32), 256);
};

}  // namespace

std::shared_ptr<Model> make_unigram(std::shared_ptr<const Vocabulary> vocabulary, uint32_t unknown_id,
                                    bool byte_fallback, Hidden hidden) {
  return std::make_shared<Unigram>(std::move(vocabulary), unknown_id, byte_fallback, std::move(hidden));
}

}  // namespace tokenloom
