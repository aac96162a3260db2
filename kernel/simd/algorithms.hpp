// The loops of backend.hpp, written once over a `Vector` of kWidth bytes. Nothing here calls into the
// standard library: the linker could pick an inline function compiled for one instruction set for all of
// them.
#pragma once

#include "simd/backend.hpp"

namespace tokenloom::simd {

// The bytes of some characters, before they are laid end to end.
struct Utf8Group {
  uint16_t first_two[kGroup], third[kGroup];
  uint16_t extra[kGroup];  // 0x80 if there is a second byte, plus 0x8000 if there is a third.
};

template <typename Vector>
struct Algorithms {
  // One bit for each of 64 bytes, from a function that gives the bits of one vector.
  template <typename BitsAt>
  static uint64_t word(size_t start, size_t size, BitsAt bits_at) {
    uint64_t bits = 0;
    for (size_t lane = 0; lane < 64; lane += Vector::kWidth) bits |= bits_at(start + lane) << lane;
    return size - start >= 64 ? bits : bits & ((uint64_t{1} << (size - start)) - 1);
  }

  // Writes in rounds of fixed length and advances by the true count, so that the branch is rarely
  // mispredicted.
  //   0b00100101, base 64  ->  64 66 69, then rubbish that the next word overwrites
  static uint32_t* list_bits(uint64_t bits, uint32_t base, uint32_t* out) {
    uint32_t* const end = out + __builtin_popcountll(bits);
    while (bits) {
#pragma GCC unroll 16
      for (int round = 0; round < 16; ++round, bits &= bits - 1) *out++ = base + Vector::lowest_bit(bits);
    }
    return end;
  }

  static size_t find(const ByteSet& set, const uint8_t* text, size_t size) {
    for (size_t start = 0; start < size; start += 64) {
      const uint64_t found =
          word(start, size, [&](size_t at) { return Vector::load(text + at).bits_in(set); });
      if (found) return start + Vector::lowest_bit(found);
    }
    return size;
  }

  static size_t classify(const AsciiRoles& ascii, const uint8_t* text, size_t size, Roles<uint8_t*> out,
                         uint32_t* wide_starts) {
    const typename Vector::template Table<sizeof ascii.classes> class_of(ascii.classes);
    const typename Vector::template Table<AsciiRoles::kClasses> before(ascii.roles.before),
        after(ascii.roles.after), then(ascii.roles.then);
    uint32_t* listed = wide_starts;
    for (size_t start = 0; start < size; start += 64) {
      const uint64_t leads = word(start, size, [&](size_t at) {
        const Vector bytes = Vector::load(text + at), classes = class_of[bytes];
        before[classes].store(out.before + at);
        after[classes].store(out.after + at);
        then[classes].store(out.then + at);
        // A lead byte is 11xxxxxx: its high bit is set before and after doubling.
        return (bytes & bytes.doubled()).high_bits();
      });
      listed = list_bits(leads, start, listed);
    }
    return listed - wide_starts;
  }

  static size_t list_common(Roles<const uint8_t*> bits, size_t size, uint32_t base, uint32_t* out) {
    uint32_t* listed = out;
    for (size_t start = 0; start < size; start += 64) {
      const uint64_t common = word(start, size, [&](size_t at) {
        return (Vector::load(bits.before + at) & Vector::load(bits.after + at) & Vector::load(bits.then + at))
            .nonzero_bits();
      });
      listed = list_bits(common, base + start, listed);
    }
    return listed - out;
  }

  // Spaces change the length every few characters, so it has no branch on that. The compiler vectorizes it.
  static size_t to_utf8(const uint16_t* codes, uint8_t* out) {
    Utf8Group group;
    uint16_t surrogates = 0;
    for (size_t lane = 0; lane < kGroup; ++lane) {
      const uint16_t code = codes[lane];
      const uint16_t is_wide = -(code >= 0x80), is_widest = -(code >= 0x800);
      const uint16_t two = 0x80C0 | code >> 6 | (code << 8 & 0x3F00);
      const uint16_t three = 0x80E0 | code >> 12 | (code << 2 & 0x3F00);
      group.first_two[lane] = (code & ~is_wide) | (two & is_wide & ~is_widest) | (three & is_widest);
      group.third[lane] = 0x80 | (code & 0x3F);
      group.extra[lane] = (is_wide & 0x80) | (is_widest & 0x8000);
      surrogates |= (code & 0xF800) == 0xD800;
    }
    return surrogates ? 0 : Vector::join(group, out);
  }

  static constexpr Backend backend(const char* name) { return {name, find, classify, list_common, to_utf8}; }
};

}  // namespace tokenloom::simd
