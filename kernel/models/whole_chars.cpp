#include "models/whole_chars.hpp"

#include "base/byte_alphabet.hpp"

namespace tokenloom {
namespace {

constexpr char32_t kPlane = 0x10000;

struct Ends {
  uint8_t first, last;
  bool is_start_of_char, is_end_of_char;  // And nothing more.
};

Ends ends_of(std::string_view raw) {
  const uint8_t first = raw.front();
  return {first, static_cast<uint8_t>(raw.back()), raw.size() < utf8::length(first),
          std::ranges::all_of(raw, utf8::is_continuation)};
}

}  // namespace

WholeChars::WholeChars(std::span<const Merge> merges, const MergeTable& table, const Vocabulary& vocabulary,
                       std::span<const uint32_t> byte_ids)
    : wholes_(kPlane * sizeof(Whole)), breaks_((1 << 16) * sizeof(uint32_t)) {
  std::ranges::copy(byte_ids, byte_ids_.begin());
  std::vector<Ends> ends(vocabulary.id_bound());
  std::vector<std::string> chars;
  Buffer<uint8_t> buffer;
  vocabulary.for_each([&](std::string_view token, uint32_t id) {
    const std::string_view raw = bytes_of_token(token, buffer);
    if (raw.empty()) return;
    ends[id] = ends_of(raw);
    if (raw.size() != utf8::length(raw[0]) || raw.size() < 2 || raw.size() > 3) return;
    if (utf8::first_invalid(utf8::bytes(raw), raw.size()) == raw.size()) chars.emplace_back(raw);
  });

  std::vector<uint32_t> first_use(vocabulary.id_bound());
  for (uint32_t rank = merges.size(); rank--;) {
    const auto [left, right, merged] = merges[rank];
    first_use[left] = first_use[right] = earliness(rank);
    if (ends[left].is_end_of_char || ends[right].is_start_of_char)
      breaks_.as<uint32_t>()[ends[left].last | ends[right].first << 8] = earliness(rank);
  }

  for (const std::string& raw : chars) {
    const auto id_at = [&](size_t at) { return byte_ids_[utf8::bytes(raw)[at]]; };
    uint64_t first = table.find(id_at(0), id_at(1)), last = first;
    if (raw.size() == 3) {
      const uint64_t other = table.find(id_at(1), id_at(2));
      if (std::min(first, other) == table.kNone) continue;
      last =
          other < first ? table.find(id_at(0), table.id_of(other)) : table.find(table.id_of(first), id_at(2));
      first = std::min(first, other);
    }
    if (last == table.kNone) continue;
    const Whole whole{table.id_of(last), earliness(table.rank_of(std::max(first, last)))};
    if (first_use[whole.id] < whole.earliness)
      wholes_.as<Whole>()[utf8::decode(utf8::bytes(raw)).code] = whole;
  }
}

uint32_t* WholeChars::spell(const uint8_t* text, uint32_t size, uint32_t* out) const {
  // A short word of ASCII needs no loop whose end would be mispredicted. Other text has a byte 10xxxxxx.
  if (const auto [low, high] = CacheKey::of_short(text, size % 16, 0);
      size <= CacheKey::kInline && !(((low & ~(low << 1)) | (high & ~(high << 1))) & 0x8080808080808080)) {
    for (uint32_t at = 0; at < CacheKey::kInline; ++at) out[at] = byte_ids_[text[at]];
    return out + size;
  }
  const uint32_t* const breaks = breaks_.as<uint32_t>();
  for (uint32_t at = 0; at < size;) {
    *out = byte_ids_[text[at]];
    if (text[at] < 0xC0 || text[at] >= 0xF0) {
      ++out, ++at;
      continue;
    }
    const auto [code, length] = utf8::decode(text + at);
    const Whole whole = wholes_.as<Whole>()[code];
    const uint32_t before = at ? breaks[load<uint16_t>(text + at - 1)] : 0;
    const uint32_t after = at + length < size ? breaks[load<uint16_t>(text + at + length - 1)] : 0;
    const uint32_t if_whole = -uint32_t{std::max(before, after) < whole.earliness};
    out[0] ^= (out[0] ^ whole.id) & if_whole;
    out[1] = byte_ids_[text[at + 1]];
    out[2] = byte_ids_[text[at + 2]];
    out += length - ((length - 1) & if_whole);
    at += length;
  }
  return out;
}

}  // namespace tokenloom
