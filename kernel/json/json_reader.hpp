// Just enough JSON to walk a vocabulary or a list of merges without making an object per entry.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tokenloom {

class JsonReader {
 public:
  explicit JsonReader(std::string_view json) : at_(json.data()), end_(json.data() + json.size()) {}

  char peek() {
    while (at_ != end_ && static_cast<uint8_t>(*at_) <= ' ') ++at_;
    return at_ == end_ ? '\0' : *at_;
  }
  bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }
  void expect(char wanted, const char* what) {
    if (!take(wanted)) fail_expecting(what);
  }

  // Calls `read_entry` for each entry of an array or object. Failures name the entry.
  template <typename Read>
  void entries(char open, char close, const char* what, Read read_entry) {
    expect(open, what);
    if (take(close)) return;
    do {
      entry_start_ = at_;
      ++entry_count_;
      read_entry();
    } while (take(','));
    expect(close, "a comma");
  }
  void name_entry(std::string_view key) { key_ = key; }

  // The result may live in `unescaped`. It is not yet known to be UTF-8.
  std::string_view string(std::string& unescaped, const char* what);
  // From behind an opening quote. `out` has room for all that is left to read. Returns the content's end.
  char* rest_of_string(char* out);
  const char* position() const { return at_; }
  uint64_t integer(const char* what);
  double score();

  [[noreturn]] void fail(const std::string& problem) const;
  [[noreturn]] void fail_expecting(const char* what) const;

 private:
  bool at_digit() const { return at_ != end_ && *at_ >= '0' && *at_ <= '9'; }
  char32_t escape();
  char32_t hex_unit();

  const char* at_;
  const char* end_;
  const char* entry_start_ = nullptr;
  size_t entry_count_ = 0;
  std::string_view key_;
};

// A token as a message shows it.
std::string quoted(std::string_view token);

}  // namespace tokenloom
