// The loops that use vector instructions, chosen at run time. A new instruction set is one more file that
// defines a `Vector` for algorithms.hpp, and one more line in backend.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tokenloom::simd {

// Byte 0xHL is bit H % 8 of `columns[H / 8][L]`.
struct ByteSet {
  uint8_t columns[2][16] = {};

  void add(uint8_t byte) { columns[byte >> 7][byte & 15] |= 1 << (byte >> 4 & 7); }
};

// For each byte of a block, the rules that accept its character before a cut, after it, and one further on.
template <typename T>
struct Roles {
  T before, after, then;
};

// Other bytes than ASCII are of class 0.
struct AsciiRoles {
  static constexpr size_t kClasses = 16;
  uint8_t classes[128] = {};
  Roles<uint8_t[kClasses]> roles = {};
};

inline constexpr size_t kGroup = 16;

// They work on up to 64 bytes at a time, so they read and write up to 63 bytes past the end.
struct Backend {
  const char* name;
  // The offset of the first byte that is in the set, or else `size`.
  size_t (*find)(const ByteSet& set, const uint8_t* text, size_t size);
  // Gives each byte the roles of its class. Lists the offsets at which a
  // character of several bytes starts, and returns their number.
  size_t (*classify)(const AsciiRoles& tables, const uint8_t* text, size_t size, Roles<uint8_t*> out,
                     uint32_t* wide_starts);
  // Lists `base + i` for each i at which the three arrays have a bit in common, and returns their number.
  size_t (*list_common)(Roles<const uint8_t*> bits, size_t size, uint32_t base, uint32_t* out);
  // Encodes kGroup code points and returns the number of bytes, or 0 if there is a surrogate.
  size_t (*to_utf8)(const uint16_t* codes, uint8_t* out);
};

extern const Backend kPortable;
extern const Backend kAvx2;

// Those that this processor runs, best first, up to a null pointer.
const Backend* const* available();

}  // namespace tokenloom::simd
