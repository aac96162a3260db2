// Takes the strings out of rows of JSONL, since they are nearly all of a corpus. What is left is so small
// that a general parser can judge it at no cost.
//
//   {"id": 7, "text": "a\nb"}      texts      a⏎bc
//                              ->  numbers    1 3
//   {"text": "c", "x": [tru]}      skeleton   [{"": 7, "": ""},{"": "", "": [tru]}]
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.hpp"

namespace tokenloom {

struct LiftedTexts {
  Buffer<int64_t> bounds;    // Of the texts, which lie end to end.
  Buffer<uint32_t> numbers;  // The line of each, from 1.
  uint32_t line_count = 0;
  std::string skeleton;  // It is JSON exactly if each row is.
};

// Nothing, unless each line is blank or looks like an object that has `field` once, with a string. `texts`
// has room for the size of `lines`. They are not yet known to be UTF-8.
std::optional<LiftedTexts> lift_texts(std::string_view lines, std::string_view field, char* texts);

// Where a reader of JSON stands, outside any row.
enum class Between : int { kValues, kBracketAndRow, kRowAndComma, kCommaAndRow };

struct FlatRows {
  std::string lines;         // Each row on one.
  Buffer<uint32_t> numbers;  // The line on which each began, from 1.
  size_t used = 0;           // Bytes, up to a row that is not complete or to an error.
  uint32_t line_breaks = 0;  // In those bytes.
  Between place = Between::kValues;
  const char* problem = "";  // Why the next row cannot be told from its neighbours.
};

// Arrays of rows, and objects over several lines, to JSONL. What a row holds is left for a parser to judge.
FlatRows flatten_rows(std::string_view json, Between place);

}  // namespace tokenloom
