// The cache keys of several fragments at once. Like algorithms.hpp, it calls nothing in the standard library.
//
// Each 16 bytes of a vector hold a key. Words are moved only inside those 16, which processors do quickest,
// so where a vector holds two keys, the second is that of the fragment four places on.
#pragma once

#include "simd/backend.hpp"

namespace tokenloom::simd {

template <typename Vector>
struct KeyGroup {
  using Words = typename Vector::Words;
  static constexpr size_t kSize = sizeof(Words) / sizeof(uint32_t);

  // `CacheKey::of_short` for kSize fragments, cut to its size, and their `hash`. Returns their true sizes.
  [[gnu::always_inline]] static Words make(const uint8_t* text, const uint32_t* bounds, uint32_t kind,
                                           CacheKey* keys, Words& hashes) {
    const Words sizes = at<Words>(bounds + 1) - at<Words>(bounds);
    const Words most = Words{} + CacheKey::kInline, kept = sizes < most ? sizes : most;
    const Words in_each_byte = kept * 0x01010101;
    const auto products = [&]<int kAt>() __attribute__((always_inline)) {
      constexpr Four kPlaces = {0x04030201, 0x08070605, 0x0C0B0A09, 0x100F0E0D};
      const auto filling = reinterpret_cast<Bytes>(join(kPlaces, kPlaces)) >
                           reinterpret_cast<Bytes>(pick<kAt, kAt, kAt, kAt>(in_each_byte, in_each_byte));
      const Four kinds = {0, 0, 0, kind << 24}, factors = at<Four>(CacheKey::kFactors);
      const Words key = (join(at<Four>(text + bounds[kAt]), at<Four>(text + bounds[kAt + kSize - 4])) |
                         reinterpret_cast<Words>(filling)) ^
                        join(kinds, kinds);
      for (size_t half = 0; half < kSize / 4; ++half)
        put(keys + kAt + 4 * half, reinterpret_cast<const Four*>(&key)[half]);
      return key * join(factors, factors);
    };
    hashes = sums(sums(products.template operator()<0>(), products.template operator()<1>()),
                  sums(products.template operator()<2>(), products.template operator()<3>()));
    return sizes;
  }

  template <typename T>
  static T at(const void* from) {
    T value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
  }
  static void put(void* to, auto value) { __builtin_memcpy(to, &value, sizeof value); }

 private:
  using Four = uint32_t __attribute__((vector_size(16)));
  using Bytes = typename Vector::Bytes;

  static Words join(Four first, Four second) {
    if constexpr (kSize == 4)
      return first;
    else
      return __builtin_shufflevector(first, second, 0, 1, 2, 3, 4, 5, 6, 7);
  }
  // In each 16 bytes, two words of `first` and two of `second`. x86 has this step only for floats.
  template <int a, int b, int c, int d>
  static Words pick(Words first, Words second) {
    using Floats = typename Vector::Floats;
    const auto x = reinterpret_cast<Floats>(first), y = reinterpret_cast<Floats>(second);
    if constexpr (kSize == 4)
      return reinterpret_cast<Words>(__builtin_shufflevector(x, y, a, b, c + 4, d + 4));
    else
      return reinterpret_cast<Words>(
          __builtin_shufflevector(x, y, a, b, c + 8, d + 8, a + 4, b + 4, c + 12, d + 12));
  }
  static Words sums(Words first, Words second) {
    return pick<0, 2, 0, 2>(first, second) + pick<1, 3, 1, 3>(first, second);
  }
};

}  // namespace tokenloom::simd
