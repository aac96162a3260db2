// The last stage: a piece becomes ids.
#pragma once

#include <algorithm>

#include "base/trie.hpp"
#include "base/vocabulary.hpp"
#include "engine/cache_lookup.hpp"

namespace tokenloom {

// A piece on its way through a model.
struct Job {
  Piece piece;
  Run& run;
  Scratch& scratch;
  Buffer<Span>* spans;  // For each id the bytes of the piece that it stands for, or null if nobody asks.

  void emit(uint32_t id, uint32_t start, uint32_t end) const {
    run.ids->push(id);
    if (spans) spans->push({start, end});
  }
  void drop(uint32_t at) const {
    ++run.dropped;
    if (spans) run.alignment->dropped.push_back(position(at));
  }
  [[noreturn]] void fail_at(uint32_t at) const {
    throw EncodeFailure{EncodeFailure::kUnknownCharacter, spans ? position(at) : kUnknownPosition};
  }
  uint32_t position(uint32_t at) const { return start_of(piece.origins[at]); }

  // Like `cache_lookup_one`, for ids with their spans. An entry holds the ids and then the spans, a word for
  // each.
  template <typename Encode>
  void cache_lookup_spans(Span span, uint32_t kind, Encode&& encode) const {
    const uint8_t* const text = piece.text + span.start;
    const uint32_t size = span.end - span.start;
    if (!run.cache || size > CacheKey::kLongest) return encode(span.start, span.end);
    const CacheKey key = CacheKey::of(text, size, kind + kWithSpans);
    Buffer<uint32_t>& ids = *run.ids;
    const size_t first = ids.size(), dropped = run.dropped;
    if (run.cache.find(key, text, size, ids)) {
      const size_t count = (ids.size() - first) / 2;
      for (const uint32_t word : ids.view().last(count))
        spans->push({span.start + word % 256, span.start + word / 256});
      return ids.truncate(first + count);
    }
    encode(span.start, span.end);
    // An entry could not say where the dropped character was.
    if (run.dropped != dropped) return;
    const uint32_t count = ids.size() - first;
    for (const Span token : spans->view().last(count))
      ids.push(token.start - span.start + (token.end - span.start) * 256);
    run.cache.insert(key, text, size, {ids.data() + first, 2 * count});
    ids.truncate(first + count);
  }
};

// Bits of a mark, of which a scanned text has one for each byte and one for its end. The others mean nothing.
inline constexpr uint8_t kFragmentStarts = 0x80, kPieceStarts = kFragmentStarts | 0x40;

// Ids of the vocabulary that a model must not give, in ascending order. Their text is spelled with others.
using Hidden = std::vector<uint32_t>;

class Model : public Stage {
 public:
  explicit Model(std::shared_ptr<const Vocabulary> vocabulary, Hidden hidden = {})
      : vocabulary_(std::move(vocabulary)), hidden_(std::move(hidden)) {}
  void apply(Piece piece, Step step) const final;
  // The same for all the pieces of a text without origins. `wide_starts` are its characters of several bytes.
  void apply_to_all(Piece text, uint8_t* marks, std::span<const uint32_t> wide_starts, Step step) const;
  const Vocabulary& vocabulary() const { return *vocabulary_; }

 protected:
  virtual void encode(const Job& job) const = 0;
  // May mark places inside pieces whose two sides can be encoded apart, and must then override the next.
  virtual void mark_cuts(Piece /*text*/, uint8_t* /*marks*/,
                         std::span<const uint32_t> /*wide_starts*/) const {}
  virtual void encode_fragment(const Job& job, bool /*is_whole_piece*/) const { encode(job); }
  // How a token reads, if that can differ from what its id reads as; else nothing.
  virtual std::string spelling(uint32_t /*id*/, std::string_view /*covered*/, bool /*starts_piece*/) const {
    return {};
  }
  // For a model that finds the words of a piece itself.
  virtual bool starts_word(std::string_view /*covered*/) const { return false; }

  bool is_hidden(uint32_t id) const { return std::ranges::binary_search(hidden_, id); }
  uint32_t find_visible(std::string_view token) const {
    const uint32_t id = vocabulary_->find(token);
    return is_hidden(id) ? kNoId : id;
  }
  Trie trie_of_visible() const;

  std::shared_ptr<const Vocabulary> vocabulary_;
  Hidden hidden_;

 private:
  friend class Renumbered;
  void align(const Job& job) const;
};

// The ids of `<0x00>` to `<0xFF>`, or all kNoId when byte fallback is off.
std::array<uint32_t, 256> fallback_ids(const Vocabulary& vocabulary, bool byte_fallback);

std::shared_ptr<Model> make_unigram(std::shared_ptr<const Vocabulary> vocabulary, uint32_t unknown_id,
                                    bool byte_fallback, Hidden hidden);
std::shared_ptr<Model> make_word_piece(std::shared_ptr<const Vocabulary> vocabulary, std::string unknown,
                                       std::string prefix, uint64_t most_chars, Hidden hidden);
std::shared_ptr<Model> make_word_level(std::shared_ptr<const Vocabulary> vocabulary, std::string unknown,
                                       Hidden hidden);
// For each id of an inner model, the ids to give. With none, its text is looked up in the vocabulary.
using Renumbering = std::vector<std::vector<uint32_t>>;
std::shared_ptr<Model> make_renumbered(std::shared_ptr<const Vocabulary> vocabulary,
                                       std::shared_ptr<const Model> inner, Renumbering ids,
                                       uint32_t unknown_id, Hidden hidden);

}  // namespace tokenloom
