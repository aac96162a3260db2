// The printable characters that stand for bytes in a byte-level vocabulary.
#pragma once

#include <array>
#include <cstdint>

#include "base/utf8.hpp"

namespace tokenloom {

// A byte that prints as Latin-1 stands for itself; the others take the code points from U+0100 on, in order.
inline constexpr auto kCharOfByte = [] {
  std::array<char16_t, 256> chars{};
  char16_t spare = 0x100;
  for (unsigned byte = 0; byte < 256; ++byte) {
    const bool prints = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    chars[byte] = prints ? byte : spare++;
  }
  return chars;
}();

// -1 for a character outside the alphabet.
inline int byte_of_char(char32_t code) {
  static constexpr auto bytes = [] {
    std::array<int16_t, 0x144> table{};
    table.fill(-1);
    for (unsigned byte = 0; byte < 256; ++byte) table[kCharOfByte[byte]] = byte;
    return table;
  }();
  return code < bytes.size() ? bytes[code] : -1;
}

// The bytes that a token stands for, in `buffer`. Nothing if one of its characters is outside the alphabet.
inline std::string_view bytes_of_token(std::string_view token, Buffer<uint8_t>& buffer) {
  uint8_t* out = buffer.reset(token.size());
  for (size_t at = 0; at < token.size();) {
    const auto [code, length] = utf8::decode(utf8::bytes(token) + at);
    if (byte_of_char(code) < 0) return {};
    *out++ = byte_of_char(code);
    at += length;
  }
  return utf8::view(buffer.data(), out - buffer.data());
}

}  // namespace tokenloom
