#include "json/jsonl.hpp"

#include <algorithm>
#include <bit>

#include "base/errors.hpp"
#include "json/json_reader.hpp"
#include "simd/lanes.hpp"

namespace tokenloom {
namespace {

bool is_blank(char byte) { return byte == ' ' || byte == '\t' || byte == '\r'; }

class Lifter {
 public:
  Lifter(std::string_view lines, std::string_view field, char* texts)
      : at_(lines.data()), end_(at_ + lines.size()), field_(field), texts_(texts), texts_end_(texts) {}

  std::optional<LiftedTexts> lift() {
    lifted_.bounds.push(0);
    lifted_.skeleton += '[';
    while (at_ != end_) {
      ++lifted_.line_count;
      if (!ends_line() && !(row() && ends_line())) return std::nullopt;
    }
    lifted_.skeleton += ']';
    return std::move(lifted_);
  }

 private:
  bool ends_line() {
    while (at_ != end_ && is_blank(*at_)) ++at_;
    if (at_ == end_) return true;
    if (*at_ != '\n') return false;
    ++at_;
    return true;
  }

  // Up to the bracket that closes the first. So a row cannot borrow a bracket or a comma from its neighbour.
  bool row() {
    if (*at_ != '{') return false;
    if (!lifted_.numbers.empty()) lifted_.skeleton += ',';
    size_t depth = 0, mentions = 0;
    bool is_key = true, is_wanted = false, has_text = false;
    do {
      if (at_ == end_ || *at_ == '\n') return false;
      const char byte = *at_++;
      lifted_.skeleton += byte;
      depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
      if (byte == ',' || byte == ':') is_key = byte == ',';
      if (byte != '"') continue;
      const std::string_view content = string();
      if (depth == 1 && is_key) {
        mentions += is_wanted = content == field_;
      } else if (depth == 1 && is_wanted) {
        texts_end_ += content.size();
        has_text = true;
      }
    } while (depth);
    lifted_.bounds.push(texts_end_ - texts_);
    lifted_.numbers.push(lifted_.line_count);
    return has_text && mentions == 1;
  }

  // It lands behind the texts, where the next one overwrites it unless it is kept.
  std::string_view string() {
    JsonReader reader({at_, end_});
    const std::string_view content(texts_end_, reader.rest_of_string(texts_end_));
    at_ = reader.position();
    lifted_.skeleton += '"';
    return content;
  }

  const char* at_;
  const char* const end_;
  const std::string_view field_;
  char* const texts_;
  char* texts_end_;
  LiftedTexts lifted_;
};

class Flattener {
 public:
  Flattener(std::string_view json, Between place) : start_(json.data()), end_(start_ + json.size()) {
    flat_.place = place;
    flat_.lines.reserve(json.size());
  }

  FlatRows flatten() {
    while (at_ != end_ && step()) {
      flat_.used = at_ - start_;
      flat_.line_breaks = line_breaks_;
    }
    if (*flat_.problem) {
      flat_.used = at_ - start_;
      flat_.line_breaks = line_breaks_;
    }
    return std::move(flat_);
  }

 private:
  bool step() {
    using enum Between;
    const char byte = *at_;
    const Between place = flat_.place;
    line_breaks_ += byte == '\n';
    if (is_blank(byte) || byte == '\n') return pass(place);
    if (place == kValues) {
      if (byte == '[') return pass(kBracketAndRow);
      return byte == '{' ? row(kValues) : fail("text follows the end of the JSON");
    }
    if (byte == ']' && place != kCommaAndRow) return pass(kValues);
    if (place == kRowAndComma) return byte == ',' ? pass(kCommaAndRow) : fail("a comma is missing");
    return ends_value(byte) ? fail("a row is missing") : row(kRowAndComma);
  }

  bool row(Between next) {
    const char* const first = at_;
    const uint32_t breaks_before = line_breaks_;
    if (!value()) return false;
    flat_.lines.append(first, at_);
    if (line_breaks_ != breaks_before)
      std::replace(flat_.lines.end() - (at_ - first), flat_.lines.end(), '\n', ' ');
    flat_.lines += '\n';
    flat_.numbers.push(breaks_before + 1);
    flat_.place = next;
    return true;
  }

  bool value() {
    if (*at_ != '{' && *at_ != '[' && *at_ != '"') {
      at_ = std::find_if(at_, end_, ends_value);
      return at_ != end_;
    }
    closers_.clear();
    char last = 0;
    do {
      if (at_ == end_) return false;
      const char byte = *at_++;
      if (byte == '"') {
        if (!rest_of_string()) return false;
      } else if (byte == '{' || byte == '[') {
        // Else a row that lacks its closing brace would take in all that follow.
        if (closers_.ends_with('}') && last != ':') return fail("a closing brace or a key is missing");
        closers_ += byte == '{' ? '}' : ']';
      } else if (byte == '}' || byte == ']') {
        if (!closers_.ends_with(byte)) return fail("the brackets do not match");
        closers_.pop_back();
      }
      line_breaks_ += byte == '\n';
      if (!is_blank(byte) && byte != '\n') last = byte;
    } while (!closers_.empty());
    return true;
  }

  bool rest_of_string() {
    constexpr ptrdiff_t kBlock = 64;
    while (at_ != end_) {
      if (end_ - at_ > kBlock) {
        const uint64_t special = simd::special_in_json(at_);
        at_ += std::countr_zero(special);
        if (!special) continue;
      }
      const char byte = *at_++;
      if (byte == '"') return true;
      if (byte == '\n') return fail("a string has no end on its line");
      if (byte == '\\' && at_ != end_ && *at_ != '\n') ++at_;
    }
    return false;
  }

  static bool ends_value(char byte) { return byte == ',' || byte == ']' || byte == '}' || byte == '\n'; }

  bool pass(Between next) {
    ++at_;
    flat_.place = next;
    return true;
  }

  bool fail(const char* problem) {
    flat_.problem = problem;
    return false;
  }

  const char* const start_;
  const char* const end_;
  const char* at_ = start_;
  uint32_t line_breaks_ = 0;
  std::string closers_;
  FlatRows flat_;
};

}  // namespace

FlatRows flatten_rows(std::string_view json, Between place) { return Flattener(json, place).flatten(); }

std::optional<LiftedTexts> lift_texts(std::string_view lines, std::string_view field, char* texts) {
  try {
    return Lifter(lines, field, texts).lift();
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace tokenloom
