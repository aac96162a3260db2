#include "jsonl.hpp"

#include "errors.hpp"
#include "json_reader.hpp"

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

}  // namespace

std::optional<LiftedTexts> lift_texts(std::string_view lines, std::string_view field, char* texts) {
  try {
    return Lifter(lines, field, texts).lift();
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace tokenloom
