#include "models/bpe.hpp"

#include "base/byte_alphabet.hpp"

namespace tokenloom {
namespace {

constexpr char32_t kPlane = 0x10000;

// The unknown token and byte tokens do not spell the characters that they stand for, so a merge that takes
// one could join characters that its own spelling does not show.
bool merges_stand_ins(std::span<const Merge> merges, const Vocabulary& vocabulary,
                      std::span<const uint32_t> fallback, uint32_t unknown_id) {
  std::vector<bool> stands_in(vocabulary.id_bound());
  for (const uint32_t id : fallback) {
    if (id != kNoId) stands_in[id] = true;
  }
  if (unknown_id != kNoId) stands_in[unknown_id] = true;
  return std::ranges::any_of(merges,
                             [&](Merge merge) { return stands_in[merge.left] || stands_in[merge.right]; });
}

// Nearly every two letters of an alphabet are joined by some merge.
bool is_word(std::string_view text) {
  return text.size() <= MergeTable::kFew && (text.size() < 3 || static_cast<uint8_t>(text.end()[-3]) < 0xE0);
}

// The last bytes only, since a longer hash would branch on the size. The text is followed by kSlack bytes.
uint64_t quick_hash(const uint8_t* text, size_t size) {
  const size_t skipped = size - std::min<size_t>(size, CacheKey::kInline);
  const auto [low, high] = CacheKey::of_short(text + skipped, size - skipped, 0);
  return mix(low, high + size);
}

bool occurs_in_utf8(unsigned byte) { return byte < 0xC0 || (byte > 0xC1 && byte < 0xF5); }

}  // namespace

Bpe::Bpe(std::shared_ptr<const Vocabulary> vocabulary, std::span<const Merge> merges, BpeOptions options,
         Hidden hidden)
    : Model(std::move(vocabulary), std::move(hidden)),
      options_(std::move(options)),
      merges_(merges, vocabulary_->id_bound()),
      fallback_(fallback_ids(*vocabulary_, options_.byte_fallback)),
      symbol_ids_(options_.byte_level ? 256 : kPlane, kNoId),
      unknown_id_(options_.unknown ? vocabulary_->find(*options_.unknown) : kNoId),
      knows_all_(true),
      is_merged_(vocabulary_->id_bound()) {
  vocabulary_->for_each([&](std::string_view token, uint32_t id) {
    if (token.empty() || token.size() != utf8::length(token[0])) return;
    const char32_t code = utf8::decode(utf8::bytes(token)).code;
    const size_t index = options_.byte_level ? byte_of_char(code) : code;
    if (index < symbol_ids_.size()) symbol_ids_[index] = id;
  });
  for (unsigned byte = 0; byte < 256; ++byte) {
    const bool has_symbol = (options_.byte_level || byte < 0x80) && symbol_ids_[byte] != kNoId;
    knows_all_ &= has_symbol || fallback_[byte] != kNoId || !occurs_in_utf8(byte);
  }
  const bool cuts = options_.cut_pieces && !merges_stand_ins(merges, *vocabulary_, fallback_, unknown_id_);
  if (cuts && options_.byte_level && knows_all_)
    whole_chars_.emplace(merges, merges_, *vocabulary_, symbol_ids_);
  const auto [whole_tokens, tried_merges] = options_.ignore_merges ? try_tokens(merges) : Tried{};
  const std::span<const Merge> live_merges = options_.ignore_merges ? tried_merges : merges;
  if (live_merges.size() < merges.size()) merges_ = MergeTable(live_merges, vocabulary_->id_bound());
  if (cuts) boundaries_.emplace(live_merges, *vocabulary_, options_.byte_level);
  whole_tokens_ = BloomFilter(4 * whole_tokens.size());
  is_whole_token_.resize(vocabulary_->id_bound());
  Buffer<uint8_t> raw;
  for (const std::string_view token : whole_tokens) {
    is_whole_token_[vocabulary_->find(token)] = true;
    const std::string_view text = options_.byte_level ? bytes_of_token(token, raw) : token;
    shortest_whole_token_ = std::min(shortest_whole_token_, text.size());
    whole_tokens_.add(quick_hash(utf8::bytes(text), text.size()));
    if (cuts_in_scan()) boundaries_->keep_together(text);
  }
  for (const Merge merge : merges) is_merged_[merge.merged] = true;
  spells_hidden_ =
      std::ranges::any_of(hidden_, [&](uint32_t id) { return vocabulary_->has(id) && may_spell(id); });
  if (spells_hidden_) list_hidden_merges(merges);
}

bool Bpe::may_spell(uint32_t id) const {
  std::string_view token = vocabulary_->token(id);
  if (token.starts_with(options_.prefix) && token != options_.prefix)
    token.remove_prefix(options_.prefix.size());
  return is_merged_[id] || utf8::count(utf8::bytes(token), token.size()) <= 1 + options_.suffix.size();
}

// A merge is listed only after those of its parts, so that undoing merges comes to an end.
void Bpe::list_hidden_merges(std::span<const Merge> merges) {
  std::vector<Merge> pending;
  std::ranges::copy_if(merges, std::back_inserter(pending),
                       [&](Merge merge) { return is_hidden(merge.merged); });
  const auto is_settled = [&](uint32_t id) {
    return !is_hidden(id) || !is_merged_[id] || hidden_merges_.contains(id);
  };
  const auto resolve = [&](Merge merge) {
    if (is_settled(merge.left) && is_settled(merge.right)) hidden_merges_.emplace(merge.merged, merge);
    return is_settled(merge.merged);
  };
  while (std::erase_if(pending, resolve)) continue;
}

// With `ignore_merges`, each token's text is merged once. One that comes out as itself needs no look-up, and
// nearly all do. Wherever a token is made, the merges inside it go as they do here, so of the merges that
// give it only the last one made here can ever be made. Files made from ranks list over twice as many.
Bpe::Tried Bpe::try_tokens(std::span<const Merge> merges) const {
  constexpr uint32_t kAnyRank = UINT32_MAX, kNoRank = kAnyRank - 1;
  Tried tried;
  std::vector<uint32_t> live_rank(vocabulary_->id_bound(), kAnyRank), ids;
  std::vector<Word> words;
  Buffer<uint32_t> symbols;
  Scratch scratch;
  const auto merge_words = [&] {
    uint32_t last_ranks[Word::kMostAtOnce];
    merges_.merge_few(symbols.data(), words, **simd::available(), scratch, last_ranks);
    for (size_t index = 0; index < words.size(); ++index) {
      const bool is_made = symbols[words[index].first] == ids[index];
      live_rank[ids[index]] = is_made ? last_ranks[index] : kNoRank;
      if (!is_made) tried.whole_tokens.push_back(vocabulary_->token(ids[index]));
    }
    ids.clear();
    words.clear();
    symbols.clear();
  };
  vocabulary_->for_each([&](std::string_view token, uint32_t id) {
    const std::string_view text = options_.byte_level ? bytes_of_token(token, scratch.bytes) : token;
    const uint8_t* const bytes = utf8::bytes(text);
    if (text.empty() || utf8::first_invalid(bytes, text.size()) < text.size()) return;
    if (!whole_chars_ || text.size() > MergeTable::kFew) return tried.whole_tokens.push_back(token);
    uint32_t* const first = symbols.room(text.size());
    const uint32_t size = whole_chars_->spell(bytes, text.size(), first) - first;
    if (size == 1) return;
    words.push_back({symbols.size(), size});
    symbols.commit(first + size);
    ids.push_back(id);
    if (words.size() == Word::kMostAtOnce) merge_words();
  });
  merge_words();
  tried.live_merges.reserve(merges.size());
  for (uint32_t rank = 0; const Merge merge : merges) {
    if (const uint32_t live = live_rank[merge.merged]; live == rank++ || live == kAnyRank)
      tried.live_merges.push_back(merge);
  }
  return tried;
}

uint32_t Bpe::char_id(const uint8_t* at) const {
  const auto [code, length] = utf8::decode(at);
  return code < kPlane ? symbol_ids_[code] : vocabulary_->find(utf8::view(at, length));
}

bool Bpe::falls_back(std::string_view text) const {
  return std::ranges::none_of(text, [&](uint8_t byte) { return fallback_[byte] == kNoId; });
}

// Next to an unknown character there is no cut: it may vanish and let its neighbours merge, or fuse with the
// next.
bool Bpe::is_known(const uint8_t* at) const {
  if (!options_.byte_level) return char_id(at) != kNoId;
  return std::all_of(at, at + utf8::length(*at), [&](uint8_t byte) { return symbol_ids_[byte] != kNoId; });
}

PlaneSet Bpe::cuttable_before(char32_t next) const {
  PlaneSet chars{};
  uint8_t pair[16] = {};
  for (char32_t code = 0; code < kPlane; ++code) {
    uint8_t* const boundary = utf8::encode(code, pair);
    utf8::encode(next, boundary);
    chars[code / 8] |= can_cut(boundary, MergeBoundaries::Char(pair), MergeBoundaries::Char(boundary))
                       << code % 8;
  }
  return chars;
}

// A merge across a cut would take a left side that ends before it, and a right side that starts after it.
std::pair<PlaneSet, PlaneSet> Bpe::unjoined_chars() const {
  if (options_.byte_level || !knows_all_) return {};
  return boundaries_->unjoined_chars();
}

void Bpe::encode(const Job& job) const {
  const Piece& piece = job.piece;
  if (boundaries_ && !is_word(piece.view())) return encode_in_parts(job, true);
  if (!emit_whole(job)) encode_part(job, 0, piece.size);
}

// Scripts with characters of three bytes have long pieces, which hardly ever come twice.
void Bpe::mark_cuts(Piece text, uint8_t* marks, std::span<const uint32_t> wide_starts) const {
  if (cuts_in_scan()) boundaries_->mark_cuts(text.text, wide_starts, marks, kFragmentStarts);
}

void Bpe::encode_fragment(const Job& job, bool is_whole_piece) const {
  if (!cuts_in_scan()) return encode(job);
  if (const uint32_t id = whole_token(job); id != kNoId) {
    // As a part of a piece the same text is merged. No such token is ever cut.
    ++job.run.uncacheable;
    if (is_whole_piece) return job.emit(id, 0, job.piece.size);
  }
  job.piece.size > MergeTable::kFew ? encode_in_parts(job, false) : encode_part(job, 0, job.piece.size);
}

bool Bpe::emit_whole(const Job& job) const {
  const uint32_t id = whole_token(job);
  if (id != kNoId) job.emit(id, 0, job.piece.size);
  return id != kNoId;
}

// The token that `ignore_merges` makes of a piece, if that may differ from what merging makes.
uint32_t Bpe::whole_token(const Job& job) const {
  const Piece& piece = job.piece;
  if (piece.size < shortest_whole_token_ || piece.size > vocabulary_->longest() ||
      !whole_tokens_.may_hold(quick_hash(piece.text, piece.size))) {
    return kNoId;
  }
  std::string_view token = piece.view();
  if (options_.byte_level) {
    uint8_t* const mapped = job.scratch.bytes.reset(2 * piece.size);
    uint8_t* end = mapped;
    for (uint32_t at = 0; at < piece.size; ++at) end = utf8::encode(kCharOfByte[piece.text[at]], end);
    token = utf8::view(mapped, end - mapped);
  }
  // The filter lets other tokens by, and a frequent one must not be kept from the cache.
  const uint32_t id = find_visible(token);
  return id != kNoId && is_whole_token_[id] ? id : kNoId;
}

size_t Bpe::list_cuts(const uint8_t* text, uint32_t size, uint32_t& at, uint32_t* out, size_t most) const {
  size_t count = 0, next = at;
  while (next < size && count < most) {
    out[count] = next;
    if (next >= 3 && knows_all_ && MergeBoundaries::are_wide(text + next)) {
      count += !boundaries_->may_join_wide(text + next);
      next += 3;
      continue;
    }
    const MergeBoundaries::Char left(text + next - utf8::decode_before(text + next).length),
        right(text + next);
    count += can_cut(text + next, left, right);
    next += right.length;
  }
  at = next;
  return count;
}

void Bpe::encode_in_parts(const Job& job, bool may_be_token) const {
  const auto [text, size, place, origins] = job.piece;
  const auto encode = [&](uint32_t start, uint32_t end) { encode_part(job, start, end); };
  uint32_t bounds[kLookupBatch + 1];
  bounds[0] = 0;
  for (uint32_t at = utf8::length(text[0]); bounds[0] < size;) {
    size_t count = 1 + list_cuts(text, size, at, bounds + 1, kLookupBatch - 1);
    job.run.tick(at - bounds[0]);
    if (at == size) bounds[count++] = size;
    if (bounds[0] == 0 && may_be_token && emit_whole(job)) return;
    if (bounds[1] - bounds[0] == size) return encode(0, size);
    if (!job.spans) cache_lookup_all(job.run, text, {bounds, count}, kPartOfPiece, encode);
    for (size_t index = 1; job.spans && index < count; ++index) {
      job.cache_lookup_spans({bounds[index - 1], bounds[index]}, kPartOfPiece, encode);
    }
    bounds[0] = bounds[count - 1];
  }
}

// The usual case of `spell`, in which each character is a symbol. Otherwise it appends nothing.
bool Bpe::spell_plainly(const uint8_t* text, uint32_t size, Buffer<uint32_t>& ids) const {
  if (options_.byte_level || !options_.prefix.empty() || !options_.suffix.empty()) return false;
  uint32_t* out = ids.room(size);
  for (uint32_t at = 0; at < size; ++out) {
    const auto [code, length] = utf8::decode(text + at);
    if (code >= kPlane || (*out = symbol_ids_[code]) == kNoId) return false;
    at += length;
  }
  ids.commit(out);
  return true;
}

// Emits the symbols that merging starts from.
void Bpe::spell(const Job& job, uint32_t start, uint32_t end) const {
  const uint8_t* const text = job.piece.text;
  // The reference engine lays spans end to end, also where a symbol comes out of turn or a byte token spells
  // the prefix. Only a dropped character moves the next span on.
  uint32_t laid = start, unknown_size = 0, dropped_until = 0;
  const auto emit = [&](uint32_t id, uint32_t size) {
    job.emit(id, std::min(laid, end - 1), std::min(laid + size, end));
    laid += size;
  };
  const auto emit_unknown = [&] {
    if (unknown_size) emit(unknown_id_, std::exchange(unknown_size, 0));
  };
  const bool has_affixes = !options_.prefix.empty() || !options_.suffix.empty();
  std::string affixed;
  for (uint32_t at = start, length; at < end; at += length) {
    job.run.tick();
    length = options_.byte_level ? 1 : utf8::length(text[at]);
    std::string_view symbol = utf8::view(text + at, length);
    if (has_affixes) {
      symbol = affixed.assign(at > start ? options_.prefix : "")
                   .append(symbol)
                   .append(at + length == end ? options_.suffix : "");
    }
    const uint32_t id = has_affixes           ? vocabulary_->find(symbol)
                        : options_.byte_level ? symbol_ids_[text[at]]
                                              : char_id(text + at);
    if (id != kNoId) {
      emit_unknown();
      emit(id, length);
    } else if (falls_back(symbol)) {
      for (const uint8_t byte : symbol) emit(fallback_[byte], 1);
    } else if (options_.unknown) {
      if (unknown_id_ == kNoId) job.fail_at(at);
      if (!options_.fuse_unknown) emit_unknown();
      unknown_size += length;
    } else {
      // A character counts once, however many of its bytes are missing.
      if (at >= dropped_until) job.drop(at);
      for (dropped_until = at + 1; dropped_until < end && utf8::is_continuation(text[dropped_until]);)
        ++dropped_until;
      laid += length;
    }
  }
  emit_unknown();
}

// Hidden tokens are taken apart only after merging, because one may be a step on the way to an ordinary
// token.
void Bpe::encode_part(const Job& job, uint32_t start, uint32_t end) const {
  Buffer<uint32_t>& ids = *job.run.ids;
  const size_t first = ids.size();
  merge_part(job, start, end);
  if (!spells_hidden_) return;
  const auto emitted = ids.view().subspan(first);
  if (std::ranges::none_of(emitted, [&](uint32_t id) { return is_hidden(id); })) return;
  const std::vector<uint32_t> merged(emitted.begin(), emitted.end());
  std::vector<Span> spans(merged.size(), {start, end});
  ids.truncate(first);
  if (job.spans) {
    std::ranges::copy(job.spans->view().last(merged.size()), spans.begin());
    job.spans->truncate(job.spans->size() - merged.size());
  }
  for (size_t index = 0; index < merged.size(); ++index) emit_visible(job, merged[index], spans[index]);
}

void Bpe::emit_visible(const Job& job, uint32_t id, Span span) const {
  if (!is_hidden(id)) return job.emit(id, span.start, span.end);
  if (const auto found = hidden_merges_.find(id); found != hidden_merges_.end()) {
    const Merge merge = found->second;
    std::string_view right = vocabulary_->token(merge.right);
    right.remove_prefix(std::min(right.size(), options_.prefix.size()));
    if (span.end == job.piece.size && right.ends_with(options_.suffix))
      right.remove_suffix(options_.suffix.size());
    const size_t size = options_.byte_level ? utf8::count(utf8::bytes(right), right.size()) : right.size();
    const uint32_t middle = span.end - std::min<size_t>(size, span.end - span.start);
    emit_visible(job, merge.left, {span.start, std::max(middle, span.start + 1)});
    return emit_visible(job, merge.right, {std::min(middle, span.end - 1), span.end});
  }
  // No merge made it, so it is a symbol, and is treated as one that the vocabulary lacks.
  if (const std::string_view symbol = vocabulary_->token(id); falls_back(symbol)) {
    for (const uint8_t byte : symbol) job.emit(fallback_[byte], span.start, span.end);
  } else {
    job.emit(unknown_id_ == kNoId ? id : unknown_id_, span.start, span.end);
  }
}

void Bpe::merge_part(const Job& job, uint32_t start, uint32_t end) const {
  Buffer<uint32_t>& ids = *job.run.ids;
  const size_t first = ids.size();
  if (whole_chars_ && !job.spans) {
    ids.commit(whole_chars_->spell(job.piece.text + start, end - start, ids.room(end - start + 2)));
  } else if (job.spans || !spell_plainly(job.piece.text + start, end - start, ids)) {
    spell(job, start, end);
  }
  const std::span symbols(ids.data() + first, ids.size() - first);
  if (symbols.size() < 2) return;
  // With shared ids a pending merge can outlive its pair and still apply, which only the queue reproduces.
  if (symbols.size() > MergeTable::kFew || options_.dropout > 0 || vocabulary_->shares_ids()) {
    merges_.merge_many(symbols, options_.dropout, job.run);
  } else if (!job.spans && !spells_hidden_) {
    return job.run.put_off(first);
  } else {
    merges_.merge_few(ids.data(), {{Word{first, static_cast<uint32_t>(symbols.size())}}}, job.run.simd,
                      job.scratch);
  }
  if (job.spans) {
    Span* kept = job.spans->end() - symbols.size();
    const Span* span = kept;
    for (const uint32_t id : symbols)
      id == kNoId ? void(kept[-1].end = span++->end) : void(*kept++ = *span++);
    job.spans->commit(kept);
  }
  ids.commit(close_gaps(symbols.data(), symbols.size(), symbols.data()));
}

void Bpe::finish(std::span<const Word> words, const Step& step) const {
  merges_.merge_few(step.run.ids->data(), words, step.run.simd, step.scratch());
}

}  // namespace tokenloom
