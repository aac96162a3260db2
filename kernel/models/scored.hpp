// BPE and Unigram as the sentencepiece library runs them, for vocabularies that tokenizer.json's cannot
// follow.
#pragma once

#include <cmath>

#include "base/bloom_filter.hpp"
#include "models/model.hpp"
#include "stages/cuts.hpp"

namespace tokenloom {

struct ScoredOptions {
  // By id. A token that text never gives has minus infinity, or no entry.
  std::vector<double> scores;
  uint32_t unknown_id;
  bool byte_fallback;
};

class ScoredModel : public Model {
 protected:
  ScoredModel(std::shared_ptr<const Vocabulary> vocabulary, const ScoredOptions& options, Hidden hidden)
      : Model(std::move(vocabulary), std::move(hidden)),
        fallback_(fallback_ids(*vocabulary_, options.byte_fallback)),
        unknown_id_(options.unknown_id) {}

  // Emits the bytes of text that has no token, or the unknown token, which fuses with one just before it.
  void emit_unknown(const Job& job, uint32_t start, uint32_t end, bool follows_unknown) const {
    const std::string_view text = job.piece.view().substr(start, end - start);
    if (std::ranges::none_of(text, [&](uint8_t byte) { return fallback_[byte] == kNoId; })) {
      for (const uint8_t byte : text) job.emit(fallback_[byte], start, end);
    } else if (unknown_id_ == kNoId) {
      job.fail_at(start);
    } else if (!follows_unknown) {
      job.emit(unknown_id_, start, end);
    } else if (job.spans) {
      job.spans->end()[-1].end = end;
    }
  }

  bool spells_all_bytes() const { return std::ranges::count(fallback_, kNoId) == 0; }

 private:
  std::array<uint32_t, 256> fallback_;
  uint32_t unknown_id_;
};

// Joins the neighbours that spell the token of the highest score, and of equals the leftmost. Tokens in
// `whole` are cut out first. Those in `undone` are taken apart again at the end.
class ScoredBpe final : public ScoredModel {
 public:
  ScoredBpe(std::shared_ptr<const Vocabulary> vocabulary, const ScoredOptions& options,
            const std::vector<uint32_t>& whole, Hidden undone, Hidden hidden);

  // The characters after which a piece can be cut if `next` follows.
  PlaneSet cuttable_before(char32_t next) const;

 private:
  Trie trie_of(std::span<const uint32_t> ids) const;
  void note_pairs(std::string_view token);
  bool is_given(uint32_t id) const { return id < ranks_.size() && ranks_[id] < INFINITY && !is_undone_[id]; }
  bool can_cut(const uint8_t* left, char32_t left_code, char32_t right_code) const;
  void encode(const Job& job) const override;
  void encode_part(const Job& job, uint32_t start, uint32_t end) const;
  void join(const Job& job, uint32_t start, uint32_t end) const;
  bool emit_joined(const Job& job, Span span, bool& follows_unknown) const;
  void undo(const Job& job, Span whole, bool& follows_unknown) const;

  Trie whole_;
  std::vector<double> ranks_;
  std::vector<bool> is_undone_;
  BloomFilter pairs_;  // The characters that are neighbours in some token.
  bool knows_all_;
};

// With `rounds`, scores are added in 32 bits from the start of the piece. No token crosses the start of a
// `marker`, which is a token itself, or empty.
std::shared_ptr<Model> make_scored_unigram(std::shared_ptr<const Vocabulary> vocabulary,
                                           ScoredOptions options, double unknown_score, bool rounds,
                                           std::string marker, Hidden hidden);

}  // namespace tokenloom
