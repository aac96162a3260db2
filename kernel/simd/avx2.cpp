#ifdef TOKENLOOM_AVX2

#include <immintrin.h>

#include "simd/algorithms.hpp"

namespace tokenloom::simd {
namespace {

struct Vector {
  static constexpr size_t kWidth = 32;
  using Words = uint32_t __attribute__((vector_size(32)));
  using Bytes = int8_t __attribute__((vector_size(32)));
  using Floats = float __attribute__((vector_size(32)));
  __m256i bytes;

  static Vector load(const uint8_t* from) {
    return {_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))};
  }
  void store(uint8_t* to) const { _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), bytes); }
  Vector operator&(Vector other) const { return {_mm256_and_si256(bytes, other.bytes)}; }
  Vector doubled() const { return {_mm256_add_epi8(bytes, bytes)}; }
  uint64_t high_bits() const { return static_cast<uint32_t>(_mm256_movemask_epi8(bytes)); }
  uint64_t nonzero_bits() const {
    return Vector{_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256())}.high_bits() ^ UINT32_MAX;
  }
  static uint32_t lowest_bit(uint64_t bits) { return _tzcnt_u64(bits); }

  // A shuffle looks up 16 entries by the low half of each byte, and gives 0 where the high bit is set.
  static __m256i row_at(const uint8_t* from) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }

  uint64_t bits_in(const ByteSet& set) const {
    const __m256i column = _mm256_shuffle_epi8(row_at(set.columns[0]), bytes) |
                           _mm256_shuffle_epi8(row_at(set.columns[1]), bytes ^ _mm256_set1_epi8(-128));
    const __m256i high_halves = _mm256_srli_epi16(bytes, 4) & _mm256_set1_epi8(15);
    return Vector{column & _mm256_shuffle_epi8(_mm256_set1_epi64x(0x8040201008040201), high_halves)}
        .nonzero_bits();
  }

  static __m256i eight_at(const uint32_t* from) { return load(reinterpret_cast<const uint8_t*>(from)).bytes; }
  static uint32_t largest_of_8(__m256i all) {
    __m128i found = _mm_max_epu32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
    found = _mm_max_epu32(found, _mm_shuffle_epi32(found, 0b01001110));
    return _mm_cvtsi128_si32(_mm_max_epu32(found, _mm_shuffle_epi32(found, 0b10110001)));
  }
  static uint32_t largest_of_16(const uint32_t* values) {
    return largest_of_8(_mm256_max_epu32(eight_at(values), eight_at(values + 8)));
  }
  static uint32_t value_of_tag(const uint32_t* tags, const uint32_t* values, uint32_t tag) {
    return largest_of_8(_mm256_cmpeq_epi32(eight_at(tags), _mm256_set1_epi32(tag)) & eight_at(values));
  }

  // Of eight ids, writes those that `wanted` has a bit for and that are not kNoId. Returns their end.
  static uint32_t* keep_ids(const uint32_t* from, uint32_t wanted, uint32_t* to) {
    const __m256i ids = eight_at(from);
    wanted &= ~_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(ids, _mm256_set1_epi32(kNoId))));
    const __m256i places = eight_at(kBitPlaces.of[wanted]);
    Vector{_mm256_permutevar8x32_epi32(ids, places)}.store(reinterpret_cast<uint8_t*>(to));
    return to + __builtin_popcount(wanted);
  }

  static size_t join(const Utf8Group& group, uint8_t* out) {
    const auto all_of = [](const uint16_t* lanes) { return load(reinterpret_cast<const uint8_t*>(lanes)); };
    const __m256i first_two = all_of(group.first_two).bytes, third = all_of(group.third).bytes;
    const __m256i even = _mm256_unpacklo_epi16(first_two, third),
                  odd = _mm256_unpackhi_epi16(first_two, third);
    const __m128i quarters[] = {_mm256_castsi256_si128(even), _mm256_castsi256_si128(odd),
                                _mm256_extracti128_si256(even, 1), _mm256_extracti128_si256(odd, 1)};
    uint64_t extra = all_of(group.extra).high_bits();
    size_t size = 0;
#pragma GCC unroll 4
    for (const __m128i& four : quarters) {
      const __m128i kept = _mm_load_si128(reinterpret_cast<const __m128i*>(kSqueezes.kept[extra & 0xFF]));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out + size), _mm_shuffle_epi8(four, kept));
      size += 4 + __builtin_popcountll(extra & 0xFF);
      extra >>= 8;
    }
    return size;
  }

  // Each row is kept as its difference from the one before. An index goes down by 16 from row to row, so it
  // collects the differences up to its own row and then turns negative:
  //   0x21 0x11 0x01 -0x0F ...  ->  row0[1] ^ (row0 ^ row1)[1] ^ (row1 ^ row2)[1] ^ 0 ...  =  row2[1]
  template <size_t kSize>
  struct Table {
    __m256i rows[kSize / 16];

    explicit Table(const uint8_t* values) {
      rows[0] = row_at(values);
      for (size_t at = 16; at < kSize; at += 16)
        rows[at / 16] = row_at(values + at) ^ row_at(values + at - 16);
    }
    Vector operator[](Vector indices) const {
      __m256i found = _mm256_setzero_si256();
#pragma GCC unroll 8
      for (const __m256i& row : rows) {
        found ^= _mm256_shuffle_epi8(row, indices.bytes);
        indices.bytes = _mm256_subs_epi8(indices.bytes, _mm256_set1_epi8(16));
      }
      return {found};
    }
  };
};

}  // namespace

const Backend kAvx2 = Algorithms<Vector>::backend("avx2");

}  // namespace tokenloom::simd

#endif
