#include "base/text.hpp"

namespace tokenloom {
namespace {

using simd::kGroup;

template <typename Unit>
void transcode(const Unit* units, size_t start, size_t end, Text::OnInvalid on_invalid,
               const simd::Backend& simd, Buffer<uint8_t>& buffer) {
  uint8_t* out = buffer.room((end - start) * std::min<size_t>(sizeof(Unit) + 1, 4));
  for (size_t at = start; at < end;) {
    at += simd.to_utf8(units + at, sizeof(Unit), end - at, out);
    for (const size_t stop = std::min(at + kGroup, end); at < stop; ++at) {
      char32_t code = units[at];
      if (utf8::is_surrogate(code)) [[unlikely]] {
        if (on_invalid == Text::kThrow) throw EncodeFailure{EncodeFailure::kSurrogate, at};
        code = 0xFFFD;
      }
      out = utf8::encode(code, out);
    }
  }
  buffer.commit(out);
}

}  // namespace

size_t Text::boundary(size_t at) const {
  const auto* bytes = static_cast<const uint8_t*>(data);
  while (form == kUtf8 && at < length && utf8::is_continuation(bytes[at])) ++at;
  return std::min(at, length);
}

void Text::to_utf8(size_t start, size_t end, OnInvalid on_invalid, const simd::Backend& simd,
                   Buffer<uint8_t>& out) const {
  out.clear();
  const auto* bytes = static_cast<const uint8_t*>(data);
  if (form == kLatin1) return transcode(bytes, start, end, on_invalid, simd, out);
  if (form == kUcs2) return transcode(static_cast<const uint16_t*>(data), start, end, on_invalid, simd, out);
  if (form == kUcs4) return transcode(static_cast<const uint32_t*>(data), start, end, on_invalid, simd, out);
  // The copy is what gets checked: another thread could be writing to the caller's buffer.
  out.append(bytes + start, end - start);
  if (const size_t valid = form == kUtf8 ? utf8::first_invalid(out.data(), out.size()) : out.size();
      valid < out.size()) {
    throw EncodeFailure{EncodeFailure::kNotUtf8, start + valid};
  }
}

}  // namespace tokenloom
