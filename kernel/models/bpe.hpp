#pragma once

#include <optional>
#include <unordered_map>

#include "models/merge_boundaries.hpp"
#include "models/model.hpp"
#include "models/whole_chars.hpp"
#include "stages/cuts.hpp"

namespace tokenloom {

struct BpeOptions {
  std::optional<std::string> unknown;
  std::string prefix, suffix;
  float dropout;
  bool fuse_unknown, byte_fallback, ignore_merges;
  // Pieces come as they are and each byte is a symbol, as if ByteLevel had mapped them first.
  bool byte_level;
  // Cut pieces where no merge joins two characters, unless a merge takes a stand-in.
  bool cut_pieces;
};

class Bpe final : public Model {
 public:
  Bpe(std::shared_ptr<const Vocabulary> vocabulary, std::span<const Merge> merges, BpeOptions options,
      Hidden hidden);

  bool cuts_pieces() const { return boundaries_.has_value(); }
  // The characters after which a piece can be cut if `next` follows. Needs `cuts_pieces()`.
  PlaneSet cuttable_before(char32_t next) const;
  // Those after which it can always be cut, and those before which it can. Needs `cuts_pieces()`.
  std::pair<PlaneSet, PlaneSet> unjoined_chars() const;
  // False promises that neither a symbol nor a merge is this token. Needs `vocabulary().has(id)`.
  bool may_spell(uint32_t id) const;

 private:
  struct Tried {
    std::vector<std::string_view> whole_tokens;  // Those that merging may not make.
    std::vector<Merge> live_merges;
  };

  void encode(const Job& job) const override;
  void mark_cuts(Piece text, uint8_t* marks, std::span<const uint32_t> wide_starts) const override;
  void encode_fragment(const Job& job, bool is_whole_piece) const override;
  void finish(std::span<const Word> words, const Step& step) const override;
  Tried try_tokens(std::span<const Merge> merges) const;
  bool emit_whole(const Job& job) const;
  bool cuts_in_scan() const { return boundaries_ && knows_all_ && (whole_chars_ || !options_.ignore_merges); }
  uint32_t whole_token(const Job& job) const;
  void encode_in_parts(const Job& job, bool may_be_token) const;
  void encode_part(const Job& job, uint32_t start, uint32_t end) const;
  void merge_part(const Job& job, uint32_t start, uint32_t end) const;
  void list_hidden_merges(std::span<const Merge> merges);
  void emit_visible(const Job& job, uint32_t id, Span span) const;
  bool spell_plainly(const uint8_t* text, uint32_t size, Buffer<uint32_t>& ids) const;
  void spell(const Job& job, uint32_t start, uint32_t end) const;

  uint32_t char_id(const uint8_t* at) const;
  bool falls_back(std::string_view text) const;
  bool is_known(const uint8_t* at) const;
  bool can_cut(const uint8_t* at, MergeBoundaries::Char left, MergeBoundaries::Char right) const {
    return !boundaries_->may_join(at, left, right) &&
           (knows_all_ || (is_known(at - left.length) && is_known(at)));
  }
  // Lists the cuts from `at` on, which it moves, up to the text's end or until there are `most`.
  size_t list_cuts(const uint8_t* text, uint32_t size, uint32_t& at, uint32_t* out, size_t most) const;

  BpeOptions options_;
  MergeTable merges_;
  std::optional<MergeBoundaries> boundaries_;
  std::optional<WholeChars> whole_chars_;
  BloomFilter whole_tokens_{0};  // By the text that each stands for, if ignoring the merges matters for them.
  std::vector<bool> is_whole_token_;  // The same, exactly and by id.
  size_t shortest_whole_token_ = SIZE_MAX;
  std::array<uint32_t, 256> fallback_;
  std::vector<uint32_t>
      symbol_ids_;  // By byte, or by code point up to the end of the Basic Multilingual Plane.
  uint32_t unknown_id_;
  bool knows_all_;
  std::vector<bool> is_merged_;                        // By id.
  std::unordered_map<uint32_t, Merge> hidden_merges_;  // By their results.
  bool spells_hidden_;
};

}  // namespace tokenloom
