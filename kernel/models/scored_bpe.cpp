#include "models/ranked_merges.hpp"
#include "models/scored.hpp"

namespace tokenloom {
namespace {

uint64_t hash_of(char32_t left, char32_t right) { return mix(uint64_t{left} << 32 | right, 0); }

}  // namespace

ScoredBpe::ScoredBpe(std::shared_ptr<const Vocabulary> vocabulary, const ScoredOptions& options,
                     const std::vector<uint32_t>& whole, Hidden undone, Hidden hidden)
    : ScoredModel(std::move(vocabulary), options, std::move(hidden)),
      whole_(trie_of(whole)),
      ranks_(options.scores),
      is_undone_(vocabulary_->id_bound()),
      pairs_(4 * vocabulary_->size()),
      knows_all_(spells_all_bytes()) {
  for (double& rank : ranks_) rank = -rank;
  undone.insert(undone.end(), hidden_.begin(), hidden_.end());
  for (const uint32_t id : undone) is_undone_.at(id) = true;
  vocabulary_->for_each([&](std::string_view token, uint32_t) { note_pairs(token); });
}

Trie ScoredBpe::trie_of(std::span<const uint32_t> ids) const {
  std::vector<Trie::Key> keys;
  for (const uint32_t id : ids) {
    if (vocabulary_->has(id) && !is_hidden(id)) keys.push_back({vocabulary_->token(id), id});
  }
  return Trie(std::move(keys));
}

void ScoredBpe::note_pairs(std::string_view token) {
  char32_t left = 0;
  for (size_t at = 0; at < token.size();) {
    const auto [code, length] = utf8::decode(utf8::bytes(token) + at);
    if (at) pairs_.add(hash_of(left, code));
    left = code;
    at += length;
  }
}

// After an unknown character there is no cut, since it may fuse with the next.
bool ScoredBpe::can_cut(const uint8_t* left, char32_t left_code, char32_t right_code) const {
  return !pairs_.may_hold(hash_of(left_code, right_code)) &&
         (knows_all_ || is_given(vocabulary_->find(utf8::view(left, utf8::length(*left)))));
}

PlaneSet ScoredBpe::cuttable_before(char32_t next) const {
  PlaneSet chars{};
  uint8_t bytes[kSlack] = {};
  for (char32_t code = 0; code < 8 * chars.size(); ++code) {
    utf8::encode(code, bytes);
    chars[code / 8] |= can_cut(bytes, code, next) << code % 8;
  }
  return chars;
}

void ScoredBpe::encode(const Job& job) const {
  const auto [text, size, place, origins] = job.piece;
  const auto encode = [&](uint32_t start, uint32_t end) { encode_part(job, start, end); };
  uint32_t bounds[kLookupBatch + 1] = {0};
  for (uint32_t at = 0; at < size;) {
    size_t count = 0;
    while (at < size && count < kLookupBatch) {
      const auto [code, length] = utf8::decode(text + at);
      at += length;
      bounds[count + 1] = at;
      count += at == size || can_cut(text + at - length, code, utf8::decode(text + at).code);
    }
    if (job.spans || count == 1) {
      for (size_t index = 0; index < count; ++index) encode(bounds[index], bounds[index + 1]);
    } else {
      cache_lookup_all(job.run, text, {bounds, count + 1}, kPartOfPiece, encode);
    }
    bounds[0] = at;
  }
}

void ScoredBpe::encode_part(const Job& job, uint32_t start, uint32_t end) const {
  const uint8_t* const text = job.piece.text;
  for (uint32_t at = start; at < end;) {
    const Trie::Match match = whole_.longest(whole_.root(), text + at, end - at);
    if (match.size) {
      join(job, start, at);
      job.emit(match.value, at, at + match.size);
      start = at += match.size;
    } else {
      at += utf8::length(text[at]);
    }
  }
  join(job, start, end);
}

void ScoredBpe::join(const Job& job, uint32_t start, uint32_t end) const {
  Joiner joiner(*vocabulary_, ranks_, job.scratch, &job.run);
  joiner.join(job.piece.view().substr(start, end - start), 1);
  bool follows_unknown = false;
  for (uint32_t at = 0; start + at < end; at = joiner.end_of_part(at)) {
    const Span span{start + at, start + joiner.end_of_part(at)};
    if (!emit_joined(job, span, follows_unknown)) undo(job, span, follows_unknown);
  }
}

// False if the text has to be taken apart.
bool ScoredBpe::emit_joined(const Job& job, Span span, bool& follows_unknown) const {
  const std::string_view text = job.piece.view().substr(span.start, span.end - span.start);
  const uint32_t id = vocabulary_->find(text);
  if (!is_given(id) && text.size() > utf8::length(text[0])) return false;
  is_given(id) ? job.emit(id, span.start, span.end)
               : emit_unknown(job, span.start, span.end, follows_unknown);
  follows_unknown = !is_given(id);
  return true;
}

void ScoredBpe::undo(const Job& job, Span whole, bool& follows_unknown) const {
  Scratch scratch;
  Joiner joiner(*vocabulary_, ranks_, scratch, &job.run);
  for (std::vector<Span> pending{whole}; !pending.empty();) {
    const auto [start, end] = pending.back();
    pending.pop_back();
    if (emit_joined(job, {start, end}, follows_unknown)) continue;
    joiner.join(job.piece.view().substr(start, end - start), 2);
    const uint32_t seam = start + joiner.end_of_part(0);
    pending.insert(pending.end(), {{seam, end}, {start, seam}});
  }
}

}  // namespace tokenloom
