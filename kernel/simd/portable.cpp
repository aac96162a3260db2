#include "simd/algorithms.hpp"
#include "simd/lanes.hpp"

namespace tokenloom::simd {
namespace {

// Eight bytes in an ordinary word.
struct Vector {
  static constexpr size_t kWidth = 8;
  using Words = uint32_t __attribute__((vector_size(16)));
  using Bytes = int8_t __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(16)));
  static constexpr uint64_t kHigh = 0x8080808080808080;
  uint64_t bytes;

  static Vector load(const uint8_t* from) {
    Vector loaded;
    __builtin_memcpy(&loaded.bytes, from, kWidth);
    return loaded;
  }
  void store(uint8_t* to) const { __builtin_memcpy(to, &bytes, kWidth); }
  Vector operator&(Vector other) const { return {bytes & other.bytes}; }
  Vector doubled() const { return {(bytes & ~kHigh) << 1}; }
  // The product moves bit 8i + 7 to bit 56 + i, and no two of its terms meet.
  uint64_t high_bits() const { return (bytes & kHigh) * 0x0002040810204081 >> 56; }
  uint64_t nonzero_bits() const { return Vector{((bytes & ~kHigh) + ~kHigh) | bytes}.high_bits(); }
  static uint32_t lowest_bit(uint64_t bits) { return __builtin_ctzll(bits | uint64_t{1} << 63); }

  uint64_t bits_in(const ByteSet& set) const {
    uint64_t found = 0;
    for (size_t lane = 0; lane < kWidth; ++lane) {
      const uint8_t byte = bytes >> 8 * lane;
      found |= (set.columns[byte >> 7][byte & 15] >> (byte >> 4 & 7) & 1) << lane;
    }
    return found;
  }

  static constexpr auto largest_of_16 = simd::largest_of_16;
  static constexpr auto value_of_tag = simd::value_of_tag;

  static uint32_t* keep_ids(const uint32_t* from, uint32_t wanted, uint32_t* to) {
    for (int lane = 0; lane < 8; ++lane) to += ((*to = from[lane]) != kNoId) & wanted >> lane;
    return to;
  }

  static size_t join(const Utf8Group& group, uint8_t* out) {
    size_t size = 0;
#pragma GCC unroll 16
    for (size_t lane = 0; lane < kGroup; ++lane) {
      __builtin_memcpy(out + size, group.first_two + lane, 2);
      out[size + 2] = group.third[lane];
      size += 1 + (group.extra[lane] >> 7 & 1) + (group.extra[lane] >> 15);
    }
    return size;
  }

  // For indices below kSize. One with its high bit set gives 0.
  template <size_t kSize>
  struct Table {
    const uint8_t* values;

    explicit Table(const uint8_t* values) : values(values) {}
    Vector operator[](Vector indices) const {
      uint64_t found = 0;
      for (int shift = 0; shift < 64; shift += 8)
        found |= uint64_t{values[indices.bytes >> shift & (kSize - 1)]} << shift;
      return {found & ~(((indices.bytes & kHigh) >> 7) * 0xFF)};
    }
  };
};

}  // namespace

const Backend kPortable = Algorithms<Vector>::backend("portable");

}  // namespace tokenloom::simd
