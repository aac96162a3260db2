#pragma once

#include <bit>
#include <cstdint>

#include "base/buffer.hpp"

namespace tokenloom {

static_assert(std::endian::native == std::endian::little, "keys are masked as little-endian words");

// Both halves of a wide product, so that every input bit reaches the low bits.
inline uint64_t mix(uint64_t first, uint64_t second) {
  first ^= 0x9E3779B97F4A7C15;
  second ^= 0xD6E8FEB86659FD93;
  // GCC would take a product that is used twice through the stack.
  return first * second ^ static_cast<uint64_t>(__uint128_t{first} * second >> 64);
}

// Reads no byte outside the text.
inline uint64_t hash_bytes(const uint8_t* text, size_t size) {
  if (size < 4) return size ? mix(text[0] | text[size / 2] << 8 | text[size - 1] << 16, size) : 0;
  if (size < 8) return mix(load<uint32_t>(text) | uint64_t{load<uint32_t>(text + size - 4)} << 32, size);
  uint64_t state = size;
  size_t at = 0;
  for (; size - at > 16; at += 16)
    state = mix(load<uint64_t>(text + at) ^ state, load<uint64_t>(text + at + 8));
  return mix(load<uint64_t>(text + std::min(at, size - 8)) + state * 0x2545F4914F6CDD1D,
             load<uint64_t>(text + size - 8));
}

}  // namespace tokenloom
