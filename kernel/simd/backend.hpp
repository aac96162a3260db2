// The loops that use vector instructions, chosen at run time. A new instruction set is one more file that
// defines a `Vector` for algorithms.hpp, and one more line in backend.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tokenloom::simd {

// A byte for each ASCII character.
struct AsciiTable {
  uint8_t values[128];
};

// For each byte of a block, the rules that accept its character before a cut, after it, and one further on.
template <typename T>
struct Roles {
  T before, after, then;
};

// All of them work on 64 bytes at a time, so they read and write up to 63 bytes past `size`.
struct Backend {
  const char* name;
  // The offset of the first byte that is marked in `low`, or in `high` less 0x80; else `size`. `high` may be
  // null.
  size_t (*find)(const AsciiTable& low, const AsciiTable* high, const uint8_t* text, size_t size);
  // Looks each byte up in three tables; other bytes than ASCII give 0. Lists the offsets at which a
  // character of several bytes starts, and returns their number.
  size_t (*classify)(const Roles<AsciiTable>& tables, const uint8_t* text, size_t size, Roles<uint8_t*> out,
                     uint32_t* wide_starts);
  // Lists `base + i` for each i at which the three arrays have a bit in common, and returns their number.
  size_t (*list_common)(Roles<const uint8_t*> bits, size_t size, uint32_t base, uint32_t* out);
};

extern const Backend kPortable;
extern const Backend kAvx2;

// Those that this processor runs, best first, up to a null pointer.
const Backend* const* available();

}  // namespace tokenloom::simd
