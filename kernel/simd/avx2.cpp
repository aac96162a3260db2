#ifdef TOKENLOOM_AVX2

#include <immintrin.h>

#include "simd/algorithms.hpp"

namespace tokenloom::simd {
namespace {

struct Vector {
  static constexpr size_t kWidth = 32;
  __m256i bytes;

  static Vector load(const uint8_t* from) {
    return {_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))};
  }
  void store(uint8_t* to) const { _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), bytes); }
  Vector operator&(Vector other) const { return {_mm256_and_si256(bytes, other.bytes)}; }
  Vector high_flipped() const { return {_mm256_xor_si256(bytes, _mm256_set1_epi8(-128))}; }
  Vector doubled() const { return {_mm256_add_epi8(bytes, bytes)}; }
  uint64_t high_bits() const { return static_cast<uint32_t>(_mm256_movemask_epi8(bytes)); }
  uint64_t nonzero_bits() const {
    return Vector{_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256())}.high_bits() ^ UINT32_MAX;
  }
  static uint32_t lowest_bit(uint64_t bits) { return _tzcnt_u64(bits); }

  // A shuffle looks up 16 entries, and gives 0 for an index with its high bit set. Each row of the table gets
  // indices in which only the bytes of that row stay below 0x80:
  //   row 4:  byte 0x41 ^ 0x40 = 0x01, + 0x70 = 0x71 (kept);  byte 0x61 ^ 0x40 = 0x21, + 0x70 = 0x91 (zero)
  Vector look_up(const AsciiTable& table) const {
    __m256i found = _mm256_setzero_si256();
#pragma GCC unroll 8
    for (int row = 0; row < 8; ++row) {
      const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table.values) + row);
      const __m256i in_row = _mm256_xor_si256(bytes, _mm256_set1_epi8(row << 4));
      const __m256i indices = _mm256_adds_epu8(in_row, _mm256_set1_epi8(0x70));
      found = _mm256_or_si256(found, _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), indices));
    }
    return {found};
  }
};

}  // namespace

const Backend kAvx2 = Algorithms<Vector>::backend("avx2");

}  // namespace tokenloom::simd

#endif
