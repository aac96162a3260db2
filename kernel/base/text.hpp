// A caller's text, read where it lies: Python holds strings as Latin-1, UCS-2 or UCS-4.
#pragma once

#include "base/errors.hpp"
#include "base/utf8.hpp"
#include "simd/backend.hpp"

namespace tokenloom {

struct Text {
  enum Form : uint8_t { kAscii, kLatin1, kUcs2, kUcs4, kUtf8 };
  const void* data;
  size_t length;  // In units of its form, as are all positions in it.
  Form form;

  // The first position from `at` on that is not inside a character.
  size_t boundary(size_t at) const;
  // Asks for its start, which the processor would not foresee.
  void prefetch() const {
    for (size_t at = 0; at < std::min<size_t>(length, 1024); at += 64)
      __builtin_prefetch(static_cast<const char*>(data) + at, 0, 2);
  }
  // How many units were read to make this UTF-8.
  size_t units(const uint8_t* utf8, size_t size) const {
    return form == kUtf8 ? size : utf8::count(utf8, size);
  }

  // What becomes of half a surrogate pair, or of bytes that are not UTF-8.
  enum OnInvalid {
    kThrow,
    kReplace,  // With U+FFFD; for strings only.
  };
  void to_utf8(size_t start, size_t end, OnInvalid on_invalid, const simd::Backend& simd,
               Buffer<uint8_t>& out) const;
};

}  // namespace tokenloom
