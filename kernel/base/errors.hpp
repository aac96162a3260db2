// The kernel reports facts. The words that a user reads are put together in Python.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tokenloom {

// A table of the file is wrong at `place`, the rest of a JSON path such as `[12]`.
struct Malformed {
  std::string place;
  std::string problem;
};

inline constexpr size_t kUnknownPosition = SIZE_MAX;

// A text cannot be encoded.
struct EncodeFailure {
  enum Cause { kSurrogate, kNotUtf8, kUnknownCharacter, kTooLong, kNoSecondText, kTooShort, kStride };
  Cause cause;
  size_t position = kUnknownPosition;
  size_t item = 0;
};

}  // namespace tokenloom
