// Steps too short for a call into a back end, on the 16-byte vectors that every 64-bit processor has.
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "base/buffer.hpp"

namespace tokenloom::simd {

using Words = uint32_t __attribute__((vector_size(16)));
using Floats = float __attribute__((vector_size(16)));

// The bits of all those of eight values whose tag is `tag`.
inline uint32_t value_of_tag(const uint32_t* tags, const uint32_t* values, uint32_t tag) {
  Words found = ((load<Words>(tags) == tag) & load<Words>(values)) |
                ((load<Words>(tags + 4) == tag) & load<Words>(values + 4));
  found |= __builtin_shufflevector(found, found, 2, 3, 0, 1);
  return (found | __builtin_shufflevector(found, found, 1, 0, 3, 2))[0];
}

// A bit for each of 64 bytes: whether it is a quote, a backslash or a control character.
inline uint64_t special_in_json(const char* text) {
  using Bytes = uint8_t __attribute__((vector_size(16)));
  uint64_t found = 0;
#pragma GCC unroll 4
  for (size_t at = 0; at < 64; at += sizeof(Bytes)) {
    const Bytes bytes = load<Bytes>(text + at);
    const auto is_special = (bytes == '"') | (bytes == '\\') | (bytes < ' ');
#ifdef __SSE2__
    found |= uint64_t(_mm_movemask_epi8(reinterpret_cast<__m128i>(is_special))) << at;
#elif defined(__aarch64__)
    const uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201)) & uint8x16_t(is_special);
    found |= uint64_t(vaddv_u8(vget_low_u8(bits)) | vaddv_u8(vget_high_u8(bits)) << 8) << at;
#else
    for (size_t lane = 0; lane < sizeof(Bytes); ++lane)
      found |= uint64_t{is_special[lane] != 0} << (at + lane);
#endif
  }
  return found;
}

// For values below 0x7F800000, which order as floats do: SSE2 has a maximum only for those. If all are below
// 0x00800000 the result may be 0.
inline uint32_t largest_of_16(const uint32_t* values) {
  const auto larger = [](Floats first, Floats second) { return first > second ? first : second; };
  const auto of_8 = [&](size_t at) {
    return larger(load<Floats>(values + at), load<Floats>(values + at + 4));
  };
  Floats found = larger(of_8(0), of_8(8));
  found = larger(found, __builtin_shufflevector(found, found, 2, 3, 0, 1));
  found = larger(found, __builtin_shufflevector(found, found, 1, 0, 3, 2));
  return load<uint32_t>(&found);
}

}  // namespace tokenloom::simd
