#include "simd/algorithms.hpp"

namespace tokenloom::simd {
namespace {

// Eight bytes in an ordinary word.
struct Vector {
  static constexpr size_t kWidth = 8;
  static constexpr uint64_t kHigh = 0x8080808080808080;
  uint64_t bytes;

  static Vector load(const uint8_t* from) {
    Vector loaded;
    __builtin_memcpy(&loaded.bytes, from, kWidth);
    return loaded;
  }
  void store(uint8_t* to) const { __builtin_memcpy(to, &bytes, kWidth); }
  Vector operator&(Vector other) const { return {bytes & other.bytes}; }
  Vector high_flipped() const { return {bytes ^ kHigh}; }
  Vector doubled() const { return {(bytes & ~kHigh) << 1}; }
  // The product moves bit 8i + 7 to bit 56 + i, and no two of its terms meet.
  uint64_t high_bits() const { return (bytes & kHigh) * 0x0002040810204081 >> 56; }
  uint64_t nonzero_bits() const { return Vector{((bytes & ~kHigh) + ~kHigh) | bytes}.high_bits(); }
  static uint32_t lowest_bit(uint64_t bits) { return __builtin_ctzll(bits | uint64_t{1} << 63); }

  Vector look_up(const AsciiTable& table) const {
    uint64_t found = 0;
    for (int shift = 0; shift < 64; shift += 8)
      found |= uint64_t{table.values[bytes >> shift & 0x7F]} << shift;
    return {found & ~(((bytes & kHigh) >> 7) * 0xFF)};
  }
};

}  // namespace

const Backend kPortable = Algorithms<Vector>::backend("portable");

}  // namespace tokenloom::simd
