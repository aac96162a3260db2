// The loops that use vector instructions, chosen at run time. A new instruction set is one more file that
// defines a `Vector` for algorithms.hpp, and one more line in backend.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/cache_key.hpp"
#include "base/ids.hpp"
#include "simd/pair_table.hpp"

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
inline constexpr size_t kMostKeys = 256;
inline constexpr size_t kMergeRoom = Word::kMostAtOnce * 1152;  // In bytes.

// They work on up to 64 bytes at a time, so they read and write up to 63 bytes past the end.
struct Backend {
  const char* name;
  // The offset of the first byte that is in the set, or else `size`.
  size_t (*find)(const ByteSet& set, const uint8_t* text, size_t size);
  // Lists the offsets of all those, and returns their number.
  size_t (*list_in)(const ByteSet& set, const uint8_t* text, size_t size, uint32_t* out);
  // Gives each byte the roles of its class. Lists the offsets at which a
  // character of several bytes starts, and returns their number.
  size_t (*classify)(const AsciiRoles& tables, const uint8_t* text, size_t size, Roles<uint8_t*> out,
                     uint32_t* wide_starts);
  // Lists `base + i` for each i at which the three arrays have a bit in common, and returns their number.
  size_t (*list_common)(Roles<const uint8_t*> bits, size_t size, uint32_t base, uint32_t* out);
  // Writes `table[byte]` for ASCII and 0 for other bytes. Lists the offsets at which a character of several
  // bytes starts, and returns their number.
  size_t (*translate)(const uint8_t (&table)[128], const uint8_t* text, size_t size, uint8_t* out,
                      uint32_t* wide_starts);
  // Lists `base + i` for each byte i that has its high bit set, and returns their number.
  size_t (*list_marked)(const uint8_t* marks, size_t size, uint32_t base, uint32_t* out);
  // For the fragments from each bound to the next, writes the key and `(key.hash() >> shift) * kBucketBytes`.
  // Lists those that it leaves to the caller, such as all too long for a short key, and returns their number.
  size_t (*make_keys)(const uint8_t* text, const uint32_t* bounds, size_t count, uint32_t kind, int shift,
                      CacheKey* keys, uint32_t* buckets, uint32_t* left_over);
  // Merges in place, lowest rank first and then leftmost, and leaves kNoId where a symbol was absorbed.
  void (*merge_words)(const PairTable& table, uint32_t* ids, const Word* words, size_t count,
                      uint32_t* last_ranks, void* room);
  // Copies all ids but kNoId, and returns the end. `to` may be `from`, or before it.
  uint32_t* (*close_gaps)(const uint32_t* from, size_t count, uint32_t* to);
  // Encodes code points of `width` bytes each, and moves `out` on. It stops before a group of kGroup that is
  // not whole, or has a surrogate or a character of four bytes, and returns how many it did.
  size_t (*to_utf8)(const void* codes, size_t width, size_t count, uint8_t*& out);
};

extern const Backend kPortable;
extern const Backend kAvx2;
extern const Backend kNeon;

// Those that this processor runs, best first, up to a null pointer.
const Backend* const* available();

}  // namespace tokenloom::simd
