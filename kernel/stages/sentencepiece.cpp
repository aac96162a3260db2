// The normalizer of the sentencepiece library, which maps characters and treats spaces in one pass.
#include "stages/sentencepiece.hpp"

#include <bitset>

#include "base/trie.hpp"
#include "stages/rewriter.hpp"

namespace tokenloom {
namespace {

class SentencePieceNormalizer final : public Stage {
 public:
  explicit SentencePieceNormalizer(SentencePieceOptions options)
      : options_(std::move(options)), kept_(trie_of(options_.kept)) {
    for (uint8_t byte = 0; byte < 0x80; ++byte) {
      Trie::Node node = kept_.root();
      is_plain_[byte] = !kept_.step(node, byte);
      for (uint8_t next = 0; options_.charsmap && next < 0x80; ++next) {
        const uint8_t pair[] = {byte, next};
        is_plain_[byte] &= !options_.charsmap->starts_key(utf8::view(pair, 2));
      }
    }
    for (char32_t code = 0x80; code < starts_unit_.size(); ++code) {
      uint8_t bytes[4];
      const std::string_view one = utf8::view(bytes, utf8::encode(code, bytes) - bytes);
      starts_unit_[code] = options_.charsmap && options_.charsmap->starts_key(one);
    }
    for (const std::string& text : options_.kept)
      starts_unit_[std::min<char32_t>(utf8::decode(utf8::bytes(text)).code, 0xFFFF)] = true;
  }

  void apply(Piece piece, Step step) const override {
    const auto& [charsmap, kept, marker, adds_prefix, adds_suffix, trims] = options_;
    uint32_t at = 0;
    for (Unit unit; trims && at < piece.size && (unit = next_unit(piece, at)).text == " ";) at += unit.size;
    if (at == piece.size) return;
    Rewriter out(piece, step);
    if (adds_prefix && piece.place != Place::kContinued) out.put(marker, at);
    for (bool drops_spaces = trims; at < piece.size;) {
      if (const uint32_t end = unchanged_until(piece, at, drops_spaces); end > at) {
        out.copy_escaping(std::exchange(at, end), end, marker);
        drops_spaces = trims && piece.text[end - 1] == ' ';
        if (at == piece.size) break;
      }
      auto [text, size] = next_unit(piece, at);
      while (drops_spaces && text.starts_with(' ')) text.remove_prefix(1);
      if (!text.empty()) drops_spaces = trims && text.back() == ' ';
      // A user-defined symbol is one token, whose offsets are those of its first and last byte.
      for (size_t index = 0; index < text.size(); ++index)
        out.put(text[index] == ' ' ? std::string_view(marker) : text.substr(index, 1),
                index + 1 < text.size() ? at : at + size - 1);
      at += size;
    }
    while (trims && out.remove_suffix(marker)) continue;
    if (adds_suffix) out.put(marker, piece.size - 1);
    out.finish();
  }

 private:
  // What the next `size` bytes become.
  struct Unit {
    std::string_view text;
    uint32_t size;
  };

  static Trie trie_of(const std::vector<std::string>& texts) {
    std::vector<Trie::Key> keys;
    for (const std::string& text : texts) keys.push_back({text, 0});
    return Trie(std::move(keys));
  }

  Unit next_unit(Piece piece, uint32_t at) const {
    const std::string_view rest = piece.view().substr(at);
    uint32_t size = kept_.longest(kept_.root(), piece.text + at, rest.size()).size;
    if (!size && options_.charsmap) {
      if (const auto match = options_.charsmap->longest(rest)) return {match->replacement, match->size};
    }
    if (!size) size = utf8::length(rest[0]);
    return {rest.substr(0, size), size};
  }

  // Whether eight bytes are plain, with no space to drop among them.
  bool is_plain_block(const uint8_t* text, bool drops_spaces) const {
    constexpr uint64_t kEach = 0x0101010101010101, kHigh = 0x80 * kEach;
    const uint64_t block = load<uint64_t>(text);
    if ((block | text[8]) & kHigh) return false;
    const uint64_t spaces = ~((block ^ ' ' * kEach) + 0x7F * kEach) & kHigh;
    bool all = !(options_.trims && (spaces & (spaces << 8 | uint64_t{drops_spaces} << 7)));
    for (int index = 0; index < 8; ++index) all &= is_plain_[text[index]];
    return all;
  }

  // Up to there, nothing happens but that spaces become markers.
  uint32_t unchanged_until(Piece piece, uint32_t at, bool drops_spaces) const {
    const bool trims = options_.trims;
    while (at < piece.size) {
      for (; at + 8 <= piece.size && is_plain_block(piece.text + at, drops_spaces); at += 8)
        drops_spaces = trims & (piece.text[at + 7] == ' ');
      if (at == piece.size) break;
      const uint8_t byte = piece.text[at];
      if (drops_spaces & (byte == ' ')) break;
      drops_spaces = trims & (byte == ' ');
      if (is_plain_[byte] & (piece.text[at + 1] < 0x80)) {
        ++at;
        continue;
      }
      const auto [code, length] = utf8::decode(piece.text + at);
      if (code < 0x80 || code >= starts_unit_.size() || starts_unit_[code]) {
        const auto [text, size] = next_unit(piece, at);
        if (utf8::bytes(text) != piece.text + at || size > length) break;
      }
      at += length;
    }
    return at;
  }

  SentencePieceOptions options_;
  Trie kept_;
  // By byte: it stays as it is if an ASCII character follows.
  std::array<bool, 256> is_plain_{};
  // By character past ASCII: a key of the map or a kept text starts with it.
  std::bitset<0x10000> starts_unit_;
};

}  // namespace

StagePointer make_sentencepiece_normalizer(SentencePieceOptions options) {
  return std::make_shared<SentencePieceNormalizer>(std::move(options));
}

}  // namespace tokenloom
