#include "engine/token_lengths.hpp"

#include "base/byte_alphabet.hpp"
#include "stages/graphemes.hpp"
#include "stages/stages.hpp"

namespace tokenloom {
namespace {

size_t char_count(std::string_view text) { return utf8::count(utf8::bytes(text), text.size()); }

template <typename Test>
size_t count_chars_if(std::string_view text, Test test) {
  size_t count = 0;
  for (size_t at = 0; at < text.size(); at += utf8::length(text[at]))
    count += test(utf8::decode(utf8::bytes(text) + at).code);
  return count;
}

// What the stages make of a text, joined.
std::string through(Stages stages, std::string text) {
  struct Collect {
    std::string& made;
    void apply(Piece piece, Step) const { made += piece.view(); }
  };
  std::string made;
  stages.push_back(as_stage(Collect{made}));
  const uint32_t size = text.size();
  text.append(kSlack, '\0');
  Buffer<Origin> origins;  // A prefix for the start of the text goes by them.
  fill_origins(utf8::bytes(text), size, origins);
  Run(stages, nullptr, simd::kPortable).start({utf8::bytes(text), size, Place::kTextStart, origins.data()});
  return made;
}

}  // namespace

Margins margins_of(std::string_view token, const Labels& white_space) {
  Margins margins;
  for (size_t at = 0, seen = 0; at < token.size(); ++seen) {
    const auto [code, length] = utf8::decode(utf8::bytes(token) + at);
    margins.trailing = code == kCharOfByte[' '] || white_space[code] ? margins.trailing + 1 : 0;
    margins.leading += margins.trailing == seen + 1;
    at += length;
  }
  return margins;
}

TokenLengths::TokenLengths(const Vocabulary& vocabulary, Pipeline pipeline, const Tokens& tokens)
    : pipeline_(std::move(pipeline)), lengths_(vocabulary.id_bound()) {
  lacks_byte_.fill(tokens.are_bytes);
  std::vector<bool> is_of_model(lengths_.size());
  Buffer<uint8_t> raw;
  vocabulary.for_each([&](std::string_view token, uint32_t id) {
    std::string_view covered = tokens.are_bytes ? bytes_of_token(token, raw) : token;
    if (covered.starts_with(tokens.continuation_prefix) && covered != tokens.continuation_prefix)
      covered.remove_prefix(tokens.continuation_prefix.size());
    if (covered.size() == 1) lacks_byte_[static_cast<uint8_t>(covered[0])] = false;
    is_of_model[id] = !covered.empty();
    lengths_[id] = length_of(covered, token);
  });
  for (const auto& [id, byte] : tokens.fallback)
    lengths_[id] = length_of(utf8::view(&byte, 1), vocabulary.token(id));
  for (const auto& [id, content] : tokens.added) {
    if (id >= lengths_.size()) lengths_.resize(id + 1);
    const Length length = length_of(content, content);
    const bool is_ambiguous = id < is_of_model.size() && is_of_model[id] && lengths_[id] != length;
    const bool has_gap = pipeline_.drops_white_space && count_chars_if(content, [&](char32_t code) {
                           return (*pipeline_.white_space)[code] || kind_of(code) & kGap;
                         });
    lengths_[id] = is_ambiguous || has_gap ? Length{} : length;
    // It would end a run of spaces, unseen if truncation has cut it off.
    is_usable_ &= !pipeline_.collapses_after ||
                  count_chars_if(content, [&](char32_t code) { return !(kind_of(code) & kCollapses); });
    // After ids that fall short, its end would be taken for a segment that has no prefix.
    if (pipeline_.prefixes_each_segment && !content.empty() &&
        !(kind_of(utf8::decode_before(utf8::bytes(content) + content.size()).code) & kPrefixed))
      lengths_[id] = {};
  }
  if (const auto id = tokens.unknown_word) lengths_[*id].chars = std::min<uint8_t>(lengths_[*id].chars, 1);
  for (const uint32_t id : tokens.irregular) {
    if (id < lengths_.size()) lengths_[id] = {};
  }
  for (const uint32_t id : tokens.separators) {
    if (id < lengths_.size() && lengths_[id].chars)
      separator_chars_[id] = std::exchange(lengths_[id].chars, 0);
  }
  is_ascii_plain_ =
      !pipeline_.collapses_after && (!pipeline_.prefixes_each_segment || separator_chars_.empty());
  for (char32_t code = 0; code < 0x80; ++code) is_ascii_plain_ &= !(kind_of(code) & (kGap | kIrregular));
}

TokenLengths::Length TokenLengths::length_of(std::string_view covered, std::string_view spelling) const {
  const size_t chars =
      std::ranges::count_if(covered, [](uint8_t byte) { return !utf8::is_continuation(byte); });
  const auto [leading, trailing] = margins_of(spelling, *pipeline_.white_space);
  if (covered.empty() || std::max<size_t>({chars, leading, trailing}) > UINT8_MAX) return {};
  return {static_cast<uint8_t>(chars), utf8::is_continuation(covered[0]), static_cast<uint8_t>(leading),
          static_cast<uint8_t>(trailing)};
}

// Threads that meet a character at once store the same value.
uint8_t TokenLengths::learn(char32_t code) const {
  const uint8_t kind = kKnown | try_char(code);
  kinds_[code].store(kind, std::memory_order_relaxed);
  return kind;
}

uint8_t TokenLengths::try_char(char32_t code) const {
  if (utf8::is_surrogate(code)) return kIrregular;
  uint8_t bytes[8];
  const uint8_t kind = try_text(std::string(utf8::view(bytes, utf8::encode(code, bytes) - bytes)));
  // The two are one cluster, which does no harm between words.
  const bool has_clusters =
      std::ranges::any_of(pipeline_.normalizers, [](auto& one) { return !!one.graphemes; });
  if (code == '\r' && has_clusters && !(kind == kGap && kind_of('\n') & kGap && try_text("\r\n") == kGap))
    return kIrregular;
  return kind;
}

uint8_t TokenLengths::try_text(const std::string& source) const {
  std::string image = source;
  bool collapses = false;
  for (size_t index = 0;; ++index) {
    if (index == pipeline_.collapses_after && image.find(' ') != image.npos) {
      collapses = image == " ";
      if (!collapses && !pipeline_.drops_white_space) return kIrregular;
    }
    if (index == pipeline_.normalizers.size()) break;
    const auto& [stage, decomposition, clusters] = pipeline_.normalizers[index];
    if (decomposition &&
        (*pipeline_.joining)[utf8::decode(utf8::bytes(through({decomposition}, image))).code])
      return kIrregular;
    // Only a short cluster is mapped as a whole, and each has one of these.
    if (clusters && count_chars_if(image, [&](char32_t code) {
          using namespace graphemes;
          const graphemes::Kind kind = graphemes::kind_of((*clusters)[code]);
          return is_any(kind, kExtend, kZwj, kSpacing, kPrepend) ||
                 (is_any(kind, kCr, kLf) && image != source);
        }))
      return kIrregular;
    // A deleted character can be inside a token.
    if ((image = through({stage}, image)).empty()) return kIrregular;
  }
  const size_t kept = count_chars_if(
      image, [&](char32_t made) { return !(pipeline_.drops_white_space && (*pipeline_.white_space)[made]); });
  if (kept == 0) return kGap;
  const std::string first = pipeline_.with_prefix.empty() ? image : through(pipeline_.with_prefix, source);
  const size_t inserted = char_count(first) - char_count(image);
  // A byte that is dropped from inside a character would not show in the sum.
  const bool loses_byte = std::ranges::any_of(first + image, [&](uint8_t byte) { return lacks_byte_[byte]; });
  if (kept > 1 || inserted > 1 || loses_byte) return kIrregular;
  // White space beside it would start a word, and a run of spaces has no first character for a prefix.
  if ((pipeline_.prefixes_each_word && char_count(image) > 1) || (collapses && inserted)) return kIrregular;
  return inserted * kPrefixed | collapses * kCollapses;
}

template <typename Unit>
uint8_t TokenLengths::classify_units(const Text& text, uint8_t* kinds) const {
  uint8_t met = 0;
  for (const Unit code : std::span(static_cast<const Unit*>(text.data), text.length))
    met |= * kinds++ = kind_of(code);
  return met;
}

bool TokenLengths::classify(const Text& text, Buffer<uint8_t>& kinds) const {
  if (text.length > kLongestPiece || !is_usable_) return false;
  uint8_t* out = kinds.reset(text.length);
  const auto* const bytes = static_cast<const uint8_t*>(text.data);
  uint8_t met = 0;
  if (text.form == Text::kAscii && is_ascii_plain_) {
    // Without gaps, only the first kind is read.
    if (text.length) *out = kind_of(*bytes);
    if (pipeline_.drops_white_space) std::fill_n(out, text.length, kKnown);
  } else if (text.form == Text::kUtf8) {
    if (utf8::first_invalid(bytes, text.length) < text.length) return false;
    for (size_t at = 0; at < text.length; at += utf8::length(bytes[at]))
      met |= * out++ = kind_of(utf8::decode(bytes + at).code);
    kinds.commit(out);
  } else {
    met = text.form == Text::kUcs4   ? classify_units<uint32_t>(text, out)
          : text.form == Text::kUcs2 ? classify_units<uint16_t>(text, out)
                                     : classify_units<uint8_t>(text, out);
  }
  if (met & kCollapses) {
    uint8_t* const first = kinds.data();
    const size_t size = kinds.size();
    for (size_t at = 0; at + 1 < size; ++at) first[at] |= first[at] & first[at + 1] & kCollapses ? kGap : 0;
    if (pipeline_.strips_end && first[size - 1] & kCollapses) first[size - 1] |= kGap;
  }
  return !(met & kIrregular);
}

bool TokenLengths::place(std::span<const uint32_t> ids, std::span<const uint8_t> kinds, Span* spans) const {
  const int64_t size = kinds.size();
  const bool has_gaps = pipeline_.drops_white_space || pipeline_.collapses_after;
  const auto is = [&](Kind kind, int64_t at) {
    return static_cast<size_t>(at) < kinds.size() && kinds[at] & kind;
  };
  // The prefix stands before the segment, and has the offsets of its first character.
  int64_t at = -is(kPrefixed, 0), segment = 0;
  const std::span<const Length> lengths = lengths_;
  for (const uint32_t id : ids) {
    const Length length = id < lengths.size() ? lengths[id] : Length{};
    if (!(length.chars | length.continues)) [[unlikely]] {
      const auto separator = separator_chars_.find(id);
      if (separator == separator_chars_.end()) return false;
      const int64_t start = std::max(at, segment);  // An empty segment has no prefix.
      at = segment = start + separator->second;
      *spans++ = {static_cast<uint32_t>(start), static_cast<uint32_t>(at)};
      at -= pipeline_.prefixes_each_segment && is(kPrefixed, at);
      continue;
    }
    if (has_gaps && !length.continues) {
      const bool starts_word = is(kGap, at);
      at += starts_word;  // The usual single space takes no branch.
      while (is(kGap, at)) ++at;
      if (pipeline_.prefixes_each_word) {
        segment = starts_word ? at : segment;
        at -= starts_word & is(kPrefixed, at);
      }
    }
    *spans++ = {static_cast<uint32_t>(std::max<int64_t>(at - length.continues, segment)),
                static_cast<uint32_t>(std::max<int64_t>(at + length.chars, segment + 1))};
    at += length.chars;
  }
  while (has_gaps && is(kGap, at)) ++at;
  return at == size;
}

}  // namespace tokenloom
