// Extended grapheme clusters, by the rules of Unicode Standard Annex 29.
#pragma once

#include "base/char_table.hpp"
#include "base/utf8.hpp"

namespace tokenloom::graphemes {

// The low four bits of a character's label, and the two above them.
enum Kind {
  kOther,
  kCr,
  kLf,
  kControl,
  kExtend,
  kZwj,
  kRegional,
  kPrepend,
  kSpacing,
  kL,
  kV,
  kT,
  kLv,
  kLvt,
  kPicture
};
enum Conjunct { kNone, kConsonant, kLinker, kConjunctExtend };

inline Kind kind_of(uint8_t label) { return static_cast<Kind>(label & 15); }
inline bool is_any(Kind kind, auto... kinds) { return ((kind == kinds) || ...); }

// The end of the cluster that starts at `at`.
inline uint32_t cluster_end(const Labels& labels, const uint8_t* text, uint32_t at, uint32_t size) {
  Kind last = kOther;
  bool after_picture = false, joiner_after_picture = false, lone_regional = false;
  Conjunct conjunct = kNone;
  for (const uint32_t start = at; at < size;) {
    const auto [code, length] = utf8::decode(text + at);
    const Kind kind = kind_of(labels[code]);
    const auto role = static_cast<Conjunct>(labels[code] >> 4);
    const bool joins =
        is_any(last, kCr, kLf, kControl) || is_any(kind, kCr, kLf, kControl)
            ? last == kCr && kind == kLf
            : is_any(kind, kExtend, kZwj, kSpacing) || last == kPrepend ||
                  (last == kL && is_any(kind, kL, kV, kLv, kLvt)) || (is_any(last, kLv, kV) && kind == kV) ||
                  (is_any(last, kLv, kV, kLvt, kT) && kind == kT) ||
                  (conjunct == kLinker && role == kConsonant) || (joiner_after_picture && kind == kPicture) ||
                  (lone_regional && kind == kRegional);
    if (at != start && !joins) break;
    joiner_after_picture = after_picture && kind == kZwj;
    after_picture = kind == kPicture || (after_picture && kind == kExtend);
    lone_regional = kind == kRegional && !lone_regional;
    if (role == kNone || role == kConsonant || (role == kLinker && conjunct != kNone)) conjunct = role;
    last = kind;
    at += length;
  }
  return at;
}

}  // namespace tokenloom::graphemes
