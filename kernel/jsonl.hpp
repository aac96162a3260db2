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

#include "buffer.hpp"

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

}  // namespace tokenloom
