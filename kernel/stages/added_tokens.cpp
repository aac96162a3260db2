#include "stages/added_tokens.hpp"

#include "stages/rewriter.hpp"

namespace tokenloom {
namespace {

std::vector<Trie::Key> keys_of(const std::vector<AddedToken>& tokens) {
  std::vector<Trie::Key> keys;
  for (const AddedToken& token : tokens) keys.push_back({token.text, static_cast<uint32_t>(keys.size())});
  return keys;
}

bool is_plain(std::span<const Span> plain, uint32_t char_start, uint32_t char_end) {
  const auto stretch = std::ranges::upper_bound(plain, char_start, {}, &Span::end);
  return stretch != plain.end() && stretch->start < char_end;
}

void emit(uint32_t id, Piece piece, Span span, Run& run) {
  if (Alignment* alignment = run.alignment) {
    alignment->spellings.emplace_back(run.ids->size(),
                                      piece.view().substr(span.start, span.end - span.start));
    alignment->offsets.push({start_of(piece.origins[span.start]), end_of(piece.origins[span.end - 1])});
    alignment->words.push(alignment->word_count++);
  }
  run.ids->push(id);
}

}  // namespace

AddedTokens::AddedTokens(std::vector<AddedToken> tokens, SharedLabels white_space, SharedLabels word_chars)
    : tokens_(std::move(tokens)),
      white_space_(std::move(white_space)),
      word_chars_(std::move(word_chars)),
      trie_(keys_of(tokens_)) {
  for (const AddedToken& token : tokens_) {
    if (token.text.empty()) empty_ = &token - tokens_.data();
    first_bytes_.add(token.text[0]);
    strips_ |= token.lstrip || token.rstrip;
    longest_ = std::max(longest_, token.text.size());
  }
}

bool AddedTokens::accepts(const AddedToken& token, Piece piece, Span match, const Run& run) const {
  if (token.special && run.split_special_tokens) return false;
  if (token.special && !run.plain.empty() && match.start < match.end &&
      is_plain(run.plain, start_of(piece.origins[match.start]), end_of(piece.origins[match.end - 1]))) {
    return false;
  }
  if (!token.single_word) return true;
  return !(match.start && (*word_chars_)[utf8::decode_before(piece.text + match.start).code]) &&
         !(match.end < piece.size && (*word_chars_)[utf8::decode(piece.text + match.end).code]);
}

void AddedTokens::apply(Piece piece, Step step) const {
  Run& run = step.run;
  uint32_t open = 0, stripped_end = 0;
  const auto pass_on = [&](uint32_t end) {
    if (open >= end) return;
    if (piece.origins) run.segment_start = 2 * start_of(piece.origins[open]);
    step.next(piece.slice(open, end, open ? Place::kFresh : piece.place));
  };
  for (uint32_t at = 0, matched_until = UINT32_MAX; at <= piece.size;) {
    if (empty_ == kNoId &&
        (at += run.simd.find(first_bytes_, piece.text + at, piece.size - at)) == piece.size)
      break;
    auto [index, size] = trie_.longest(trie_.root(), piece.text + at, piece.size - at);
    run.tick(longest_ + 1);
    Span match{at, at + size};
    // A token that normalizes to nothing matches wherever no other starts or ends.
    if (!size) index = at == matched_until ? kNoId : empty_;
    matched_until = match.end;
    // A match that is turned down still hides what it covers.
    at += size ? size : at < piece.size ? utf8::length(piece.text[at]) : 1;
    if (index == kNoId || !accepts(tokens_[index], piece, match, run)) continue;
    const AddedToken& token = tokens_[index];
    while (token.lstrip && match.start > open) {
      const auto [code, length] = utf8::decode_before(piece.text + match.start);
      if (!(*white_space_)[code]) break;
      match.start -= length;
    }
    if (token.lstrip) match.start = std::max(match.start, open);
    if (token.rstrip) {
      // Matches end further and further on, so white space that was crossed once need not be crossed again.
      match.end = stripped_end = find_char(piece, std::max(match.end, stripped_end),
                                           [&](char32_t code) { return !(*white_space_)[code]; });
    }
    pass_on(match.start);
    if (match.start < match.end) emit(token.id, piece, match, run);
    open = std::max(match.start, match.end);
  }
  pass_on(piece.size);
}

bool AddedTokens::ignores_cut(const uint8_t* text, uint32_t size, uint32_t at) const {
  const uint32_t then = at + utf8::length(text[at]);
  if (strips_ && ((*white_space_)[utf8::decode_before(text + at).code] ||
                  (*white_space_)[utf8::decode(text + then).code])) {
    return false;
  }
  for (uint32_t start = at - std::min<size_t>(at, longest_); start <= then; ++start) {
    const uint32_t matched = trie_.longest(trie_.root(), text + start, size - start).size;
    if (matched && start + matched >= at) return false;
  }
  return true;
}

}  // namespace tokenloom
