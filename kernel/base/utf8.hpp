// UTF-8. Apart from `first_invalid`, everything here expects valid text.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/buffer.hpp"

namespace tokenloom::utf8 {

inline const uint8_t* bytes(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }
inline std::string_view view(const uint8_t* text, size_t size) {
  return {reinterpret_cast<const char*>(text), size};
}

inline bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }
inline bool is_surrogate(char32_t code) { return (code & ~0x7FFu) == 0xD800; }
inline uint32_t length(uint8_t lead) {
  static constexpr uint8_t kByHighHalf[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4};
  return kByHighHalf[lead >> 4];
}

struct Char {
  char32_t code;
  uint32_t length;
};

inline Char decode(const uint8_t* at) {
  const char32_t lead = at[0];
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xE0) return {(lead & 0x1F) << 6 | (at[1] & 0x3F), 2};
  if (lead < 0xF0) return {(lead & 0x0F) << 12 | (at[1] & 0x3F) << 6 | (at[2] & 0x3F), 3};
  return {(lead & 0x07) << 18 | (at[1] & 0x3F) << 12 | (at[2] & 0x3F) << 6 | (at[3] & 0x3F), 4};
}

inline Char decode_before(const uint8_t* at) {
  while (is_continuation(*--at)) continue;
  return decode(at);
}

// Returns the end of what it wrote.
inline uint8_t* encode(char32_t code, uint8_t* out) {
  if (code < 0x80) {
    *out++ = code;
    return out;
  }
  if (code < 0x800) {
    *out++ = 0xC0 | code >> 6;
  } else {
    if (code < 0x10000) {
      *out++ = 0xE0 | code >> 12;
    } else {
      *out++ = 0xF0 | code >> 18;
      *out++ = 0x80 | (code >> 12 & 0x3F);
    }
    *out++ = 0x80 | (code >> 6 & 0x3F);
  }
  *out++ = 0x80 | (code & 0x3F);
  return out;
}

inline size_t count(const uint8_t* text, size_t size) {
  size_t chars = 0;
  for (size_t at = 0; at < size; ++at) chars += !is_continuation(text[at]);
  return chars;
}

// Whether each of 64 bytes may follow the three before it.
inline bool may_follow(const uint8_t* block) {
  using Bytes = uint8_t __attribute__((vector_size(16)));
  const auto is_zero = [](auto lanes) {
    const auto* halves = reinterpret_cast<const uint8_t*>(&lanes);
    return !(load<uint64_t>(halves) | load<uint64_t>(halves + 8));
  };
  Bytes seen = load<Bytes>(block - 3), errors = {};
  for (size_t at = 0; at < 64; at += 16) seen |= load<Bytes>(block + at);
  if (is_zero(seen & 0x80)) return true;
  for (const uint8_t* at = block; at < block + 64; at += 16) {
    const Bytes byte = load<Bytes>(at), last = load<Bytes>(at - 1);
    const auto is_awaited = (last >= 0xC0) | (load<Bytes>(at - 2) >= 0xE0) | (load<Bytes>(at - 3) >= 0xF0);
    const auto is_overlong =
        ((byte | 1) == 0xC1) | ((last == 0xE0) & (byte < 0xA0)) | ((last == 0xF0) & (byte < 0x90));
    const auto is_no_char =
        (byte > 0xF4) | ((last == 0xED) & (byte >= 0xA0)) | ((last == 0xF4) & (byte >= 0x90));
    errors |= reinterpret_cast<Bytes>((is_awaited ^ ((byte & 0xC0) == 0x80)) | is_overlong | is_no_char);
  }
  return is_zero(errors);
}

// The offset of the first sequence that is not UTF-8, or `size`.
inline size_t first_invalid(const uint8_t* text, size_t size) {
  static constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  bool has_skipped = false;
  for (size_t at = 0; at < size;) {
    if (at >= 3 && !has_skipped) {
      has_skipped = true;
      while (size - at >= 64 && may_follow(text + at)) at += 64;
      // The last character may go on behind the blocks, so it is checked again.
      while (is_continuation(text[--at])) continue;
    }
    if (has_skipped && size - at >= 8 && !(load<uint64_t>(text + at) & 0x8080808080808080)) {
      at += 8;
      continue;
    }
    const uint32_t expected = length(text[at]);
    if (is_continuation(text[at]) || text[at] > 0xF4 || expected > size - at) return at;
    for (uint32_t index = 1; index < expected; ++index) {
      if (!is_continuation(text[at + index])) return at;
    }
    const char32_t code = decode(text + at).code;
    if (code < kSmallest[expected] || code > 0x10FFFF || is_surrogate(code)) return at;
    at += expected;
  }
  return size;
}

}  // namespace tokenloom::utf8
