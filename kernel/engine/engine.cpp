#include "engine/engine.hpp"

namespace tokenloom {
namespace {

Piece read(const Text& text, size_t start, size_t end, Text::OnInvalid on_invalid, Run& run) {
  Buffer<uint8_t>& input = run.input().bytes;
  if (end - start > kLongestPiece) throw EncodeFailure{EncodeFailure::kTooLong};
  text.to_utf8(start, end, on_invalid, run.simd, input);
  if (input.size() > kLongestPiece) throw EncodeFailure{EncodeFailure::kTooLong};
  return {input.data(), static_cast<uint32_t>(input.size()), start ? Place::kContinued : Place::kTextStart,
          nullptr};
}

}  // namespace

size_t Engine::next_cut(const Text& text, size_t at, Run& run) const {
  constexpr size_t kLargestWindow = 1 << 16;
  // Enough for the characters that a rule looks at, and for an added token that starts among them.
  const size_t margin = 16 + (added_tokens ? added_tokens->longest() : 0);
  uint32_t found[Cuts::kBlock + 16];
  for (size_t window = 32; cuts && at + margin < text.length;
       at += window, window = std::min(4 * window, kLargestWindow)) {
    const size_t start = text.boundary(at - std::min(at, margin)),
                 end = text.boundary(at + window + 2 * margin);
    Piece near;
    try {
      near = read(text, start, end, Text::kReplace, run);
    } catch (const EncodeFailure&) {
      break;  // Encoding meets the first error of the text, which this one need not be.
    }
    run.tick(near.size);
    uint32_t from = 0;
    for (size_t position = start; position < at;) {
      const uint32_t length = utf8::length(near.text[from]);
      from += length;
      position += text.form == Text::kUtf8 ? length : 1;
    }
    for (from = std::max(from, 1u); from + margin < near.size; from += Cuts::kBlock) {
      for (const uint32_t cut : std::span(found, cuts->find(*simd, near.text, near.size, from, found))) {
        if (cut + margin >= near.size) break;
        if (!added_tokens || added_tokens->ignores_cut(near.text, near.size, cut))
          return start + text.units(near.text, cut);
      }
    }
  }
  return text.length;
}

void Engine::encode(const Text& text, size_t start, size_t end, Text::OnInvalid on_invalid, Run& run) const {
  run.start(read(text, start, end, on_invalid, run));
}

void Engine::align(const Text& text, Text::OnInvalid on_invalid, Run& run) const {
  Piece piece = read(text, 0, text.length, on_invalid, run);
  fill_origins(piece.text, piece.size, run.input().words);
  piece.origins = run.input().words.data();
  run.segment_start = 0;
  run.start(piece);
}

}  // namespace tokenloom
