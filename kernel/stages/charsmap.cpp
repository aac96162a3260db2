#include "stages/charsmap.hpp"

#include "stages/graphemes.hpp"
#include "stages/rewriter.hpp"

namespace tokenloom {
namespace {

// A cluster of this many bytes or more is looked up one character at a time.
constexpr uint32_t kLongCluster = 6;

// The fields of a unit in the double array of Darts-clone, which SentencePiece stores.
uint32_t child_offset(uint32_t unit) { return (unit >> 10) << (unit & 0x200 ? 8 : 0); }
uint32_t label_of(uint32_t unit) { return unit & 0x800000FF; }
bool ends_key(uint32_t unit) { return unit & 0x100; }

}  // namespace

Charsmap::Charsmap(std::string_view blob, SharedLabels grapheme_labels)
    : grapheme_labels_(std::move(grapheme_labels)), mapped_(0x10000) {
  if (blob.size() < 4 || load<uint32_t>(blob.data()) / 4 > blob.size() / 4 - 1) {
    throw Malformed{"", "the character map is cut off"};
  }
  units_.resize(load<uint32_t>(blob.data()) / 4);
  for (size_t index = 0; index < units_.size(); ++index) units_[index] = load<uint32_t>(&blob[4 + 4 * index]);
  replacements_ = blob.substr(4 + 4 * units_.size());
  if (utf8::first_invalid(utf8::bytes(replacements_), replacements_.size()) != replacements_.size()) {
    throw Malformed{"", "the replacements in the character map are not UTF-8"};
  }
  for (char32_t code = 0; code < mapped_.size(); ++code) {
    uint8_t bytes[4];
    mapped_[code] = replacement(utf8::view(bytes, utf8::encode(code, bytes) - bytes)).has_value();
  }
}

// The trie is the file's, so every index is checked: a link that leads outside it is no match.
bool Charsmap::descend(size_t& index, uint8_t byte, uint32_t& value) const {
  index ^= byte;
  if (!byte || index >= units_.size() || label_of(units_[index]) != byte) return false;
  const uint32_t unit = units_[index];
  index ^= child_offset(unit);
  value = ends_key(unit) && index < units_.size() ? units_[index] & INT32_MAX : kInsideKey;
  return true;
}

std::optional<uint32_t> Charsmap::walk(std::string_view text) const {
  size_t index = units_.empty() ? 0 : child_offset(units_[0]);
  uint32_t value = kInsideKey;
  for (size_t at = 0; at < text.size() && value == kInsideKey; ++at) {
    if (!descend(index, text[at], value)) return std::nullopt;
  }
  return value;
}

std::optional<Charsmap::Match> Charsmap::longest(std::string_view text) const {
  size_t index = units_.empty() ? 0 : child_offset(units_[0]);
  uint32_t start = kInsideKey, size = 0;
  for (uint32_t at = 0, value; at < text.size() && descend(index, text[at++], value);) {
    if (value != kInsideKey && (at == text.size() || !utf8::is_continuation(text[at])))
      start = value, size = at;
  }
  const auto replacement = replacement_at(start);
  return replacement ? std::optional(Match{*replacement, size}) : std::nullopt;
}

std::optional<std::string_view> Charsmap::replacement_at(uint32_t start) const {
  if (start > replacements_.size() || utf8::is_continuation(replacements_[start])) return std::nullopt;
  return std::string_view(replacements_.c_str() + start);
}

std::optional<std::string_view> Charsmap::replacement(std::string_view text) const {
  return replacement_at(walk(text).value_or(kInsideKey));
}

// No character has a replacement of its own, and no two could form a short cluster.
bool Charsmap::is_untouched(Piece piece) const {
  using namespace graphemes;
  for (uint32_t at = 0, last_length = kLongCluster; at < piece.size;) {
    const auto [code, length] = utf8::decode(piece.text + at);
    if (may_change(code)) return false;
    if (code < ' ' || code > '~') {
      const Kind kind = kind_of((*grapheme_labels_)[code]);
      if (is_any(kind, kCr, kPrepend)) return false;
      if (last_length + length < kLongCluster && is_any(kind, kExtend, kZwj, kSpacing)) return false;
    }
    last_length = length;
    at += length;
  }
  return true;
}

void Charsmap::apply(Piece piece, Step step) const {
  if (is_untouched(piece)) return step.next(piece);
  Rewriter out(piece, step);
  bool last_took_none = false;
  const auto put = [&](char32_t code, bool takes) {
    out.put_taking(code, takes);
    last_took_none = !takes;
  };
  const auto write = [&](std::string_view old_text, std::string_view new_text) {
    size_t untaken = utf8::count(utf8::bytes(old_text), old_text.size());
    for (size_t at = 0; at < new_text.size();) {
      const auto [code, length] = utf8::decode(utf8::bytes(new_text) + at);
      put(code, untaken > 0);
      untaken -= untaken > 0;
      at += length;
    }
    // What is left over is charged to the character written last. At the start there is none, and the
    // reference engine lets the origins slide, which decides where Metaspace's `first` puts its marker.
    if (untaken && std::exchange(last_took_none, false)) out.retake_last();
    if (!out.empty()) out.take(untaken);
  };
  for (uint32_t at = 0; at < piece.size;) {
    const uint32_t end = graphemes::cluster_end(*grapheme_labels_, piece.text, at, piece.size);
    const std::string_view cluster = piece.view().substr(at, end - at);
    const bool is_short_group = cluster.size() < kLongCluster && cluster.size() > utf8::length(cluster[0]);
    if (const auto whole = is_short_group ? replacement(cluster) : std::nullopt) {
      write(cluster, *whole);
      at = end;
    }
    while (at < end) {
      const auto [code, length] = utf8::decode(piece.text + at);
      const std::string_view one = piece.view().substr(at, length);
      const auto mapped = may_change(code) ? replacement(one) : std::nullopt;
      mapped ? write(one, *mapped) : put(code, true);
      at += length;
    }
  }
  out.finish();
}

}  // namespace tokenloom
