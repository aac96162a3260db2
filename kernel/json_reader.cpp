#include "json_reader.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "errors.hpp"
#include "utf8.hpp"

namespace tokenloom {
namespace {

constexpr size_t kShownBytes = 60;
constexpr int kLargestPower = 308;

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
  uint32_t unit = 0;
  if (end_ - at_ < 4 || std::from_chars(at_, at_ + 4, unit, 16).ptr != at_ + 4)
    fail("a \\u escape is broken");
  at_ += 4;
  return unit;
}

char32_t JsonReader::escape() {
  constexpr std::string_view kLetters = "n\"\\/bfrt", kMeanings = "\n\"\\/\b\f\r\t";
  const char letter = at_ == end_ ? '\0' : *at_++;
  if (letter != 'u') {
    for (size_t index = 0; index < kLetters.size(); ++index) {
      if (kLetters[index] == letter) return kMeanings[index];
    }
    fail("an escape is broken");
  }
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

char* JsonReader::unescape_all(char* out) {
  while (at_ != end_) {
    if (*at_ == '\\') {
      ++at_;
      out = reinterpret_cast<char*>(utf8::encode(escape(), reinterpret_cast<uint8_t*>(out)));
      continue;
    }
    const auto* backslash = static_cast<const char*>(std::memchr(at_, '\\', end_ - at_));
    const size_t length = (backslash ? backslash : end_) - at_;
    std::memcpy(out, at_, length);
    at_ += length;
    out += length;
  }
  return out;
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
// them, and scales by a power of ten. That rounds twice, and the difference settles ties between paths.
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
