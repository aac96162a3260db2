// What the cache knows a text by. Vector back ends make these too, so all that they call is always inlined.
#pragma once

#include "base/hash.hpp"

namespace tokenloom {

// Up to 15 bytes of text, filled up with 0xFF, which is no part of UTF-8. Longer texts go by their hash and
// size, and are compared in full. The last byte is a `kind` from 1 to 15, inverted for a short text: it keeps
// apart the meanings that one text can have.
struct CacheKey {
  static constexpr uint32_t kInline = 15;
  static constexpr uint32_t kLongest = 128;
  static constexpr uint32_t kBucketBytes = 64;  // A line of the processor's cache.
  static constexpr uint32_t kFactors[] = {0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F};
  uint64_t low, high;

  // Reads 16 bytes. `size` is at most kInline.
  [[gnu::always_inline]] static CacheKey of_short(const uint8_t* text, size_t size, uint64_t kind) {
    // In a `using`, Clang would ignore the alignment.
    typedef uint64_t Halves __attribute__((vector_size(16), aligned(1), may_alias));
    alignas(32) static constexpr uint64_t kFilling[] = {0, 0, UINT64_MAX, UINT64_MAX};
    const auto* const filling = reinterpret_cast<const uint8_t*>(kFilling) + 16 - size;
    return __builtin_bit_cast(
        CacheKey, (*reinterpret_cast<const Halves*>(text) | *reinterpret_cast<const Halves*>(filling)) ^
                      Halves{0, kind << 56});
  }
  static CacheKey of_long(const uint8_t* text, size_t size, uint64_t kind) {
    return {size <= kLongest ? hash_bytes(text, size) : 0, kind << 56 | size};
  }
  static CacheKey of(const uint8_t* text, size_t size, uint64_t kind) {
    return size <= kInline ? of_short(text, size, kind) : of_long(text, size, kind);
  }
  // Each quarter times its factor. The high bits are the well-mixed ones.
  uint32_t hash() const {
    return low * kFactors[0] + (low >> 32) * kFactors[1] + high * kFactors[2] + (high >> 32) * kFactors[3];
  }
  bool operator==(const CacheKey&) const = default;
};

}  // namespace tokenloom
