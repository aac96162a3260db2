// Steps too short for a call into a back end, on the 16-byte vectors that every 64-bit processor has.
#pragma once

#include "buffer.hpp"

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

inline void clear_32(uint32_t* values) {
  for (size_t at = 0; at < 32; at += 4) store(values + at, Words{});
}

// For values below 0x7F800000, which order as floats do: SSE2 has a maximum only for those. If all are below
// 0x00800000 the result may be 0.
inline uint32_t largest_of_32(const uint32_t* values) {
  const auto larger = [](Floats first, Floats second) { return first > second ? first : second; };
  const auto of_8 = [&](size_t at) {
    return larger(load<Floats>(values + at), load<Floats>(values + at + 4));
  };
  Floats found = larger(larger(of_8(0), of_8(8)), larger(of_8(16), of_8(24)));
  found = larger(found, __builtin_shufflevector(found, found, 2, 3, 0, 1));
  found = larger(found, __builtin_shufflevector(found, found, 1, 0, 3, 2));
  return load<uint32_t>(&found);
}

}  // namespace tokenloom::simd
