// Every 64-bit Arm processor has NEON, so this file needs no flag and no question at run time.
#ifdef __aarch64__

#include <arm_neon.h>

#include "simd/algorithms.hpp"

namespace tokenloom::simd {
namespace {

// For four ids, by the bits of those to keep: the shuffle that moves them to the front.
struct KeptIds {
  alignas(16) uint8_t bytes[16][16] = {};

  constexpr KeptIds() {
    for (int kept = 0; kept < 16; ++kept) {
      for (int byte = 0; byte < 16; ++byte) bytes[kept][byte] = 4 * kBitPlaces.of[kept][byte / 4] + byte % 4;
    }
  }
};
constexpr KeptIds kKeptIds;

// Four registers: NEON has no instruction that takes a bit from each byte, and four share the sums that do.
struct Vector {
  static constexpr size_t kWidth = 64;
  using Words = uint32_t __attribute__((vector_size(16)));
  using Bytes = int8_t __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(16)));
  uint8x16_t first, second, third, fourth;

  template <typename Change>
  Vector map(Change change) const {
    return {change(first), change(second), change(third), change(fourth)};
  }

  static Vector load(const uint8_t* from) {
    return {vld1q_u8(from), vld1q_u8(from + 16), vld1q_u8(from + 32), vld1q_u8(from + 48)};
  }
  void store(uint8_t* to) const {
    vst1q_u8(to, first);
    vst1q_u8(to + 16, second);
    vst1q_u8(to + 32, third);
    vst1q_u8(to + 48, fourth);
  }
  Vector operator&(Vector other) const {
    return {first & other.first, second & other.second, third & other.third, fourth & other.fourth};
  }
  Vector doubled() const {
    return map([](uint8x16_t bytes) { return bytes + bytes; });
  }

  // 1 2 4 ... 128, twice.
  static uint8x16_t single_bits() { return vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201)); }

  // `test` gives 0xFF or 0 for each byte. Each keeps a bit of its own, and three rounds of sums of neighbours
  // put eight of those into one byte.
  template <typename Test>
  uint64_t bits_where(Test test) const {
    const Vector bits = map([&](uint8x16_t bytes) { return test(bytes) & single_bits(); });
    const uint8x16_t sums = vpaddq_u8(vpaddq_u8(bits.first, bits.second), vpaddq_u8(bits.third, bits.fourth));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
  }
  uint64_t high_bits() const {
    return bits_where([](uint8x16_t bytes) { return vcltzq_s8(vreinterpretq_s8_u8(bytes)); });
  }
  uint64_t nonzero_bits() const {
    return bits_where([](uint8x16_t bytes) { return vtstq_u8(bytes, bytes); });
  }
  static uint32_t lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

  uint64_t bits_in(const ByteSet& set) const {
    const uint8x16x2_t columns = {vld1q_u8(set.columns[0]), vld1q_u8(set.columns[1])};
    return bits_where([&](uint8x16_t bytes) {
      // The high bit is inserted above the low half: 0xHL -> H / 8 * 16 + L.
      const uint8x16_t column = vqtbl2q_u8(columns, vsliq_n_u8(bytes, vshrq_n_u8(bytes, 7), 4));
      return vtstq_u8(column, vqtbl1q_u8(single_bits(), vshrq_n_u8(bytes, 4)));
    });
  }

  static uint32_t largest_of_16(const uint32_t* values) {
    const auto of_8 = [&](size_t at) {
      return vmaxq_u32(vld1q_u32(values + at), vld1q_u32(values + at + 4));
    };
    return vmaxvq_u32(vmaxq_u32(of_8(0), of_8(8)));
  }
  static uint32_t value_of_tag(const uint32_t* tags, const uint32_t* values, uint32_t tag) {
    const auto of_4 = [&](size_t at) {
      return vceqq_u32(vld1q_u32(tags + at), vdupq_n_u32(tag)) & vld1q_u32(values + at);
    };
    return vmaxvq_u32(of_4(0) | of_4(4));
  }

  // Of eight ids, writes those that `wanted` has a bit for and that are not kNoId. Returns their end.
  static uint32_t* keep_ids(const uint32_t* from, uint32_t wanted, uint32_t* to) {
    const uint32x4_t low = vld1q_u32(from), high = vld1q_u32(from + 4), none = vdupq_n_u32(kNoId);
    wanted &= ~vaddvq_u32((vceqq_u32(low, none) & uint32x4_t{1, 2, 4, 8}) |
                          (vceqq_u32(high, none) & uint32x4_t{16, 32, 64, 128}));
    const auto keep = [](uint32x4_t ids, uint32_t kept, uint32_t* out) {
      vst1q_u32(out,
                vreinterpretq_u32_u8(vqtbl1q_u8(vreinterpretq_u8_u32(ids), vld1q_u8(kKeptIds.bytes[kept]))));
    };
    keep(low, wanted & 15, to);
    keep(high, wanted >> 4, to + kBitPlaces.count[wanted & 15]);
    return to + kBitPlaces.count[wanted];
  }

  static size_t join(const Utf8Group& group, uint8_t* out) {
    size_t size = 0;
    const auto append = [&](uint16x8_t four, uint8_t extra) {
      vst1q_u8(out + size, vqtbl1q_u8(vreinterpretq_u8_u16(four), vld1q_u8(kSqueezes.kept[extra])));
      size += 4 + kBitPlaces.count[extra];
    };
#pragma GCC unroll 2
    for (size_t lane = 0; lane < kGroup; lane += 8) {
      const uint16x8_t first_two = vld1q_u16(group.first_two + lane), last = vld1q_u16(group.third + lane);
      const uint8x16_t extra = vcltzq_s8(vreinterpretq_s8_u16(vld1q_u16(group.extra + lane))) & single_bits();
      append(vzip1q_u16(first_two, last), vaddv_u8(vget_low_u8(extra)));
      append(vzip2q_u16(first_two, last), vaddv_u8(vget_high_u8(extra)));
    }
    return size;
  }

  // A lookup takes up to 64 entries, and gives 0 for an index beyond them.
  template <size_t kSize>
  struct Table {
    static_assert(kSize == 16 || kSize == 128);
    uint8x16x4_t low = {}, high = {};

    explicit Table(const uint8_t* values) {
      if constexpr (kSize == 16) {
        low.val[0] = vld1q_u8(values);
      } else {
        low = vld1q_u8_x4(values);
        high = vld1q_u8_x4(values + 64);
      }
    }
    Vector operator[](Vector indices) const {
      return indices.map([&](uint8x16_t bytes) {
        if constexpr (kSize == 16) return vqtbl1q_u8(low.val[0], bytes);
        return vqtbx4q_u8(vqtbl4q_u8(low, bytes), high, bytes ^ 64);
      });
    }
  };
};

}  // namespace

const Backend kNeon = Algorithms<Vector>::backend("neon");

}  // namespace tokenloom::simd

#endif
