// Builds a stage's new text, and carries the origins over when the piece has them.
#pragma once

#include "engine/stage.hpp"

namespace tokenloom {

class Rewriter {
 public:
  Rewriter(Piece source, Step step)
      : source_(source), step_(step), text_(step.scratch().bytes), origins_(step.scratch().words) {
    text_.clear();
    origins_.clear();
  }

  void copy(uint32_t start, uint32_t end) {
    text_.append(source_.text + start, end - start);
    if (source_.origins) origins_.append(source_.origins + start, end - start);
    consumed_ = end;
  }
  // The same, with `marker`, of at most four bytes, for each space.
  void copy_escaping(uint32_t start, uint32_t end, std::string_view marker) {
    uint32_t packed = 0;
    std::memcpy(&packed, marker.data(), marker.size());
    const uint32_t extra = marker.size() - 1;
    uint8_t* out = text_.room(size_t{end - start} * marker.size());
    for (uint32_t at = start; at < end; ++at) {
      const uint32_t byte = source_.text[at], if_space = -uint32_t{byte == ' '};
      store<uint32_t>(out, byte ^ ((byte ^ packed) & if_space));
      out += 1 + (extra & if_space);
    }
    text_.commit(out);
    for (uint32_t at = start; source_.origins && at < end; ++at)
      origins_.fill(source_.text[at] == ' ' ? marker.size() : 1, source_.origins[at]);
    consumed_ = end;
  }
  // The new text comes from the source's byte `from`.
  void put(std::string_view text, uint32_t from) { put_from(text, origin(from)); }
  void put(char32_t code, uint32_t from) { put_from(code, origin(from)); }
  // The new text comes from whatever precedes the source's byte `at`.
  void put_before(std::string_view text, uint32_t at) { put_from(text, origin_before(at)); }

  // For rewrites that move or fuse characters, whose origins the reference engine hands out in order: a
  // character that takes the place of `count` others has the origin of the first of them, and one that takes
  // the place of none has the origin of the last that was taken.
  void put_taking(char32_t code, uint32_t count) {
    put_from(code, count && consumed_ < source_.size ? origin(consumed_) : origin_before(consumed_));
    take(count);
  }
  void take(uint32_t count) {
    for (; source_.origins && count && consumed_ < source_.size; --count) {
      consumed_ += utf8::length(source_.text[consumed_]);
    }
  }
  // The character written last, which took the place of none, now takes that of the next.
  void retake_last() {
    if (!source_.origins || consumed_ == source_.size) return;
    const uint32_t length = utf8::decode_before(text_.end()).length;
    std::fill_n(origins_.end() - length, length, origin(consumed_));
  }
  // Whether the new text ended so.
  bool remove_suffix(std::string_view suffix) {
    if (!utf8::view(text_.data(), text_.size()).ends_with(suffix)) return false;
    text_.truncate(text_.size() - suffix.size());
    origins_.truncate(text_.size());
    return true;
  }
  bool empty() const { return text_.empty(); }

  void finish() {
    if (text_.size() > kLongestPiece) throw EncodeFailure{EncodeFailure::kTooLong};
    step_.next({text_.data(), static_cast<uint32_t>(text_.size()), source_.place,
                source_.origins ? origins_.data() : nullptr});
  }

 private:
  Origin origin(uint32_t at) const { return source_.origins ? source_.origins[at] : 0; }
  Origin origin_before(uint32_t at) const { return at ? origin(at - 1) : step_.run.segment_start; }

  void put_from(std::string_view text, Origin from) {
    if (text_.size() > kLongestPiece) throw EncodeFailure{EncodeFailure::kTooLong};
    text_.append(utf8::bytes(text), text.size());
    if (source_.origins) origins_.fill(text.size(), from);
    step_.run.tick(text.size());
  }
  void put_from(char32_t code, Origin from) {
    text_.commit(utf8::encode(code, text_.room(4)));
    if (source_.origins) origins_.fill(text_.size() - origins_.size(), from);
    step_.run.tick();
  }

  const Piece source_;
  const Step step_;
  Buffer<uint8_t>& text_;
  Buffer<Origin>& origins_;
  uint32_t consumed_ = 0;
};

// The offset of the first character from `at` on for which `test` holds, or the piece's size.
template <typename Test>
uint32_t find_char(Piece piece, uint32_t at, Test test) {
  while (at < piece.size) {
    const auto [code, length] = utf8::decode(piece.text + at);
    if (test(code)) break;
    at += length;
  }
  return at;
}

}  // namespace tokenloom
