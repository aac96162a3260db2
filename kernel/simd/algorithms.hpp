// The loops of backend.hpp, written once over a `Vector` of kWidth bytes. Nothing here calls into the
// standard library: the linker could pick an inline function compiled for one instruction set for all of
// them.
#pragma once

#include "simd/backend.hpp"
#include "simd/cache_keys.hpp"
#include "simd/merge_words.hpp"

namespace tokenloom::simd {

// The bytes of some characters, before they are laid end to end.
struct Utf8Group {
  uint16_t first_two[kGroup], third[kGroup];
  uint16_t extra[kGroup];  // 0x80 if there is a second byte, plus 0x8000 if there is a third.
};

// For four characters of four bytes each, by their `extra` bits: the shuffle that keeps the bytes in use.
struct Squeezes {
  alignas(16) uint8_t kept[256][16] = {};

  constexpr Squeezes() {
    for (int extra = 0; extra < 256; ++extra) {
      for (int byte = 0, size = 0; byte < 16; ++byte) {
        if (byte % 4 == 0 || (byte % 4 < 3 && extra >> (byte / 4 * 2 + byte % 4 - 1) & 1))
          kept[extra][size++] = byte;
      }
    }
  }
};
inline constexpr Squeezes kSqueezes;

// For each byte, the places of its bits.
//   0b00100101  ->  0 2 5, then zeros
struct BitPlaces {
  alignas(32) uint32_t of[256][8] = {};
  uint8_t count[256] = {};

  constexpr BitPlaces() {
    for (int byte = 0; byte < 256; ++byte) {
      for (int bit = 0; bit < 8; ++bit) {
        if (byte >> bit & 1) of[byte][count[byte]++] = bit;
      }
    }
  }
};
inline constexpr BitPlaces kBitPlaces;

template <typename Vector>
struct Algorithms {
  // One bit for each of 64 bytes, from a function that gives the bits of one vector.
  template <typename BitsAt>
  static uint64_t word(size_t start, size_t size, BitsAt bits_at) {
    uint64_t bits = 0;
    for (size_t lane = 0; lane < 64; lane += Vector::kWidth) bits |= bits_at(start + lane) << lane;
    return size - start >= 64 ? bits : bits & ((uint64_t{1} << (size - start)) - 1);
  }

  // Writes eight numbers for each byte and advances by the true count, so that nothing branches on the bits.
  static uint32_t* list_bits(uint64_t bits, uint32_t base, uint32_t* out) {
    // In a `using`, Clang would ignore the alignment.
    typedef uint32_t Eight __attribute__((vector_size(32), aligned(4), may_alias));
    Eight bases = Eight{} + base;
#pragma GCC unroll 8
    for (int round = 0; round < 8; ++round, bits >>= 8, bases += 8) {
      *reinterpret_cast<Eight*>(out) = *reinterpret_cast<const Eight*>(kBitPlaces.of[bits & 0xFF]) + bases;
      out += kBitPlaces.count[bits & 0xFF];
    }
    return out;
  }

  static size_t find(const ByteSet& set, const uint8_t* text, size_t size) {
    for (size_t start = 0; start < size; start += 64) {
      const uint64_t found =
          word(start, size, [&](size_t at) { return Vector::load(text + at).bits_in(set); });
      if (found) return start + Vector::lowest_bit(found);
    }
    return size;
  }

  static size_t list_in(const ByteSet& set, const uint8_t* text, size_t size, uint32_t* out) {
    uint32_t* listed = out;
    for (size_t start = 0; start < size; start += 64) {
      const uint64_t found =
          word(start, size, [&](size_t at) { return Vector::load(text + at).bits_in(set); });
      if (found) listed = list_bits(found, start, listed);
    }
    return listed - out;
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
      if (leads) listed = list_bits(leads, start, listed);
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

  static size_t translate(const uint8_t (&values)[128], const uint8_t* text, size_t size, uint8_t* out,
                          uint32_t* wide_starts) {
    const typename Vector::template Table<sizeof values> table(values);
    uint32_t* listed = wide_starts;
    for (size_t start = 0; start < size; start += 64) {
      const uint64_t leads = word(start, size, [&](size_t at) {
        const Vector bytes = Vector::load(text + at);
        table[bytes].store(out + at);
        return (bytes & bytes.doubled()).high_bits();
      });
      if (leads) listed = list_bits(leads, start, listed);
    }
    return listed - wide_starts;
  }

  static size_t list_marked(const uint8_t* marks, size_t size, uint32_t base, uint32_t* out) {
    uint32_t* listed = out;
    for (size_t start = 0; start < size; start += 64) {
      const uint64_t marked =
          word(start, size, [&](size_t at) { return Vector::load(marks + at).high_bits(); });
      listed = list_bits(marked, base + start, listed);
    }
    return listed - out;
  }

  static size_t make_keys(const uint8_t* text, const uint32_t* __restrict bounds, size_t count, uint32_t kind,
                          int shift, CacheKey* __restrict keys, uint32_t* __restrict buckets,
                          uint32_t* left_over) {
    using Group = KeyGroup<Vector>;
    if (count < Group::kSize) {
      for (size_t at = 0; at < count; ++at) left_over[at] = at;
      return count;
    }
    typename Group::Words all_sizes{}, hashes;
    // The last group overlaps the one before.
    for (size_t next = 0; next < count; next += Group::kSize) {
      const size_t at = next < count - Group::kSize ? next : count - Group::kSize;
      all_sizes |= Group::make(text, bounds + at, kind, keys + at, hashes);
      Group::put(buckets + at, (hashes >> shift) * CacheKey::kBucketBytes);
    }
    uint32_t longest = 0;
    for (size_t lane = 0; lane < Group::kSize; ++lane) longest |= all_sizes[lane];
    if (longest <= CacheKey::kInline) return 0;
    uint8_t is_long[kMostKeys];
    for (size_t at = 0; at < count; ++at) is_long[at] = -(bounds[at + 1] - bounds[at] > CacheKey::kInline);
    return list_marked(is_long, count, 0, left_over);
  }

  static uint32_t* close_gaps(const uint32_t* from, size_t count, uint32_t* to) {
    for (; count > 16; count -= 8, from += 8) to = Vector::keep_ids(from, 0xFF, to);
    const uint32_t last = (1 << count) - 1;
    return Vector::keep_ids(from + 8, last >> 8, Vector::keep_ids(from, last & 0xFF, to));
  }

  // Spaces change the length every few characters, so it has no branch on that. The compiler vectorizes it.
  template <typename Unit>
  static size_t encode_group(const Unit* codes, uint8_t* out) {
    Utf8Group group;
    uint16_t surrogates = 0;
    Unit seen = 0;
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kGroup; ++lane) {
      const uint16_t code = codes[lane];
      const uint16_t is_wide = -(code >= 0x80), is_widest = -(code >= 0x800);
      const uint16_t two = 0x80C0 | code >> 6 | (code << 8 & 0x3F00);
      const uint16_t three = 0x80E0 | code >> 12 | (code << 2 & 0x3F00);
      group.first_two[lane] = (code & ~is_wide) | (two & is_wide & ~is_widest) | (three & is_widest);
      group.third[lane] = 0x80 | (code & 0x3F);
      group.extra[lane] = (is_wide & 0x80) | (is_widest & 0x8000);
      surrogates |= (code & 0xF800) == 0xD800;
      seen |= codes[lane];
    }
    return surrogates || uint32_t{seen} >> 16 ? 0 : Vector::join(group, out);
  }

  // One curly quote makes a whole English text UCS-2, so ASCII is narrowed at once: but only a long run of
  // it, or the branch would be mispredicted in French.
  template <typename Unit>
  static size_t encode_units(const Unit* codes, size_t count, uint8_t*& end) {
    constexpr size_t kRun = 4 * kGroup;
    uint8_t* __restrict out = end;
    size_t at = 0;
    for (size_t size = 1; size && count - at >= kGroup;) {
      Unit seen = count - at < kRun ? 0x80 : 0;
      for (size_t lane = 0; count - at >= kRun && lane < kRun; ++lane) seen |= codes[at + lane];
      if (seen < 0x80) {
        for (size_t lane = 0; lane < kRun; ++lane) out[lane] = codes[at + lane];
        out += kRun;
        at += kRun;
        continue;
      }
      for (const size_t stop = at + kRun;
           at < stop && count - at >= kGroup && (size = encode_group(codes + at, out)); at += kGroup)
        out += size;
    }
    end = out;
    return at;
  }

  static size_t to_utf8(const void* codes, size_t width, size_t count, uint8_t*& out) {
    if (width == 1) return encode_units(static_cast<const uint8_t*>(codes), count, out);
    if (width == 2) return encode_units(static_cast<const uint16_t*>(codes), count, out);
    return encode_units(static_cast<const uint32_t*>(codes), count, out);
  }

  static constexpr Backend backend(const char* name) {
    return {name,        find,        list_in,
            classify,    list_common, translate,
            list_marked, make_keys,   WordMerger<Vector>::merge,
            close_gaps,  to_utf8};
  }
};

}  // namespace tokenloom::simd
