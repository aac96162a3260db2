#include "json/json_reader.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "base/errors.hpp"
#include "base/utf8.hpp"
#include "simd/lanes.hpp"

namespace tokenloom {
namespace {

constexpr size_t kShownBytes = 60;
constexpr int kLargestPower = 308;

// What a letter means behind a backslash, or 0.
constexpr auto kEscapes = [] {
  constexpr std::string_view kLetters = "n\"\\/bfrt", kMeanings = "\n\"\\/\b\f\r\t";
  std::array<char, 256> table{};
  for (size_t index = 0; index < kLetters.size(); ++index) table[kLetters[index]] = kMeanings[index];
  return table;
}();

// -1 for what is none, which makes the whole number negative.
constexpr auto kHexDigits = [] {
  std::array<int8_t, 256> table;
  table.fill(-1);
  for (int8_t value = 0; value < 16; ++value)
    table["0123456789abcdef"[value]] = table["0123456789ABCDEF"[value]] = value;
  return table;
}();

// Copies plain bytes and escapes of one letter, and stops at anything else or near the end. Each copy is of a
// whole block, and the next overwrites what was too much.
std::pair<const char*, char*> copy_common(const char* at, const char* end, char* out) {
  constexpr ptrdiff_t kBlock = 64;
  const auto copy_up_to = [&](const char* stop) {
    std::memcpy(out, at, kBlock);
    out += stop - at;
    at = stop;
  };
  while (end - at > 2 * kBlock) {
    const char* const block = at;
    for (uint64_t special = simd::special_in_json(block); special;) {
      const int offset = std::countr_zero(special);
      copy_up_to(block + offset);
      const char meaning = kEscapes[static_cast<uint8_t>(at[1])];
      if (*at != '\\' || !meaning) return {at, out};
      *out++ = meaning;
      at += 2;
      special &= ~(uint64_t{3} << offset);
    }
    copy_up_to(std::max(at, block + kBlock));
  }
  return {at, out};
}

double power_of_ten(int exponent) {
  static const auto powers = [] {
    std::array<double, kLargestPower + 1> table;
    for (int n = 0; n <= kLargestPower; ++n)
      table[n] = std::strtod(("1e" + std::to_string(n)).c_str(), nullptr);
    return table;
  }();
  return powers[exponent];
}

}  // namespace

std::string quoted(std::string_view token) {
  return '"' + std::string(token.substr(0, kShownBytes)) + (token.size() > kShownBytes ? "...\"" : "\"");
}

void JsonReader::fail(const std::string& problem) const {
  if (key_.data()) throw Malformed{"[" + quoted(key_) + "]", problem};
  throw Malformed{entry_count_ ? "[" + std::to_string(entry_count_ - 1) + "]" : "", problem};
}

void JsonReader::fail_expecting(const char* what) const {
  std::string found;
  int depth = 0;
  for (const char* at = entry_start_ ? entry_start_ : at_; at != end_ && found.size() < kShownBytes; ++at) {
    depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
    if (at >= at_ && (depth < 0 || (depth == 0 && *at == ','))) break;
    if (static_cast<uint8_t>(*at) > ' ') {
      found += *at;
    } else if (!found.empty() && found.back() != ' ') {
      found += ' ';
    }
  }
  if (found.ends_with(' ')) found.pop_back();
  fail(std::string("expected ") + what + ", got " + (found.empty() ? "nothing" : found));
}

char32_t JsonReader::hex_unit() {
  int32_t unit = end_ - at_ < 4 ? -1 : 0;
  if (unit == 0) {
    for (int digit = 0; digit < 4; ++digit) unit = unit * 16 | kHexDigits[static_cast<uint8_t>(at_[digit])];
  }
  if (unit < 0) fail("a \\u escape is broken");
  at_ += 4;
  return unit;
}

char32_t JsonReader::escape() {
  const uint8_t letter = at_ == end_ ? 0 : *at_++;
  if (kEscapes[letter]) return kEscapes[letter];
  if (letter != 'u') fail("an escape is broken");
  const char32_t high = hex_unit();
  if (!utf8::is_surrogate(high)) return high;
  if (high < 0xDC00 && std::string_view(at_, end_).starts_with("\\u")) {
    at_ += 2;
    const char32_t low = hex_unit();
    if (low >= 0xDC00 && low < 0xE000) return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
  }
  fail("a string holds half of a surrogate pair");
}

std::string_view JsonReader::string(std::string& unescaped, const char* what) {
  expect('"', what);
  const char* start = at_;
  const char* stop = start;
  while (stop != end_ && *stop != '"' && *stop != '\\') ++stop;
  at_ = stop;
  if (stop != end_ && *stop == '"') return {start, at_++};
  unescaped.assign(start, stop);
  while (at_ != end_) {
    const char next = *at_++;
    if (next == '"') return unescaped;
    if (next == '\\') {
      uint8_t encoded[4];
      unescaped.append(encoded, utf8::encode(escape(), encoded));
    } else {
      unescaped += next;
    }
  }
  fail("a string has no end");
}

char* JsonReader::rest_of_string(char* out) {
  for (;;) {
    std::tie(at_, out) = copy_common(at_, end_, out);
    if (at_ == end_) fail("a string has no end");
    // Writers that escape all but ASCII give long runs of escapes.
    do {
      const uint8_t next = *at_++;
      if (next == '"') return out;
      if (next < ' ') fail("a string holds a control character");
      if (next == '\\') {
        out = reinterpret_cast<char*>(utf8::encode(escape(), reinterpret_cast<uint8_t*>(out)));
      } else {
        *out++ = next;
      }
    } while (at_ != end_ && *at_ == '\\');
  }
}

uint64_t JsonReader::integer(const char* what) {
  peek();
  uint64_t value = 0;
  const auto [stop, error] = std::from_chars(at_, end_, value);
  if (error != std::errc() || (stop != end_ && (*stop == '.' || *stop == 'e' || *stop == 'E'))) {
    fail_expecting(what);
  }
  at_ = stop;
  return value;
}

// Not the nearest double, on purpose: the reference engine takes as many digits as fit in 64 bits, converts
// them, and scales by a power of ten. That rounds twice, and the difference breaks ties between paths.
double JsonReader::score() {
  const bool negative = take('-');
  if (!at_digit()) fail_expecting("a number as the score");
  uint64_t digits = 0;
  int64_t exponent = 0;
  const auto read_digits = [&](int if_kept, int if_lost) {
    for (bool full = false; at_digit(); ++at_) {
      const unsigned digit = *at_ - '0';
      full = full || digits > (UINT64_MAX - digit) / 10;
      if (!full) digits = digits * 10 + digit;
      exponent += full ? if_lost : if_kept;
    }
  };
  read_digits(0, 1);
  if (take('.')) read_digits(-1, 0);
  if (take('e') || take('E')) {
    const int sign = take('-') ? -1 : (take('+'), 1);
    int64_t written = 0;
    for (; at_digit(); ++at_) written = std::min<int64_t>(written * 10 + (*at_ - '0'), INT32_MAX);
    exponent += sign * written;
  }
  double value = static_cast<double>(digits);
  for (; value != 0 && exponent < -kLargestPower; exponent += kLargestPower)
    value /= power_of_ten(kLargestPower);
  if (value != 0 && exponent < 0) value /= power_of_ten(-exponent);
  if (value != 0 && exponent > 0) value *= exponent > kLargestPower ? HUGE_VAL : power_of_ten(exponent);
  if (std::isinf(value)) fail("the score is too large for a 64-bit float");
  return negative ? -value : value;
}

}  // namespace tokenloom
