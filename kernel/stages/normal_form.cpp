// NFC, NFD, NFKC and NFKD.
#include <bitset>

#include "stages/rewriter.hpp"
#include "stages/stages.hpp"

namespace tokenloom {
namespace {

constexpr char32_t kSyllables = 0xAC00, kLeads = 0x1100, kVowels = 0x1161, kTails = 0x11A7;
constexpr char32_t kLeadCount = 19, kVowelCount = 21, kTailCount = 28;

bool is_syllable(char32_t code) { return code - kSyllables < kLeadCount * kVowelCount * kTailCount; }
bool is_vowel(char32_t code) { return code - kVowels < kVowelCount; }
bool is_tail(char32_t code) { return code - (kTails + 1) < kTailCount - 1; }

// A character on its way, with the number of source characters whose place it takes.
struct Unit {
  uint64_t code : 24;
  uint64_t combining_class : 8;
  uint64_t takes : 32;
};

class NormalForm {
 public:
  NormalForm(std::shared_ptr<const CharImages> decompositions, SharedLabels classes,
             std::span<const uint32_t> compositions)
      : decompositions_(std::move(decompositions)), classes_(std::move(classes)), stable_(kPlane / 64) {
    std::bitset<kPlane> is_second;
    for (size_t at = 0; at + 2 < compositions.size(); at += 3) {
      composed_[pair(compositions[at], compositions[at + 1])] = compositions[at + 2];
      if (compositions[at + 1] < kPlane) is_second[compositions[at + 1]] = true;
    }
    const auto joins_left = [&](char32_t code) {
      return (*classes_)[code] ||
             (composes() && (code >= kPlane || is_second[code] || is_vowel(code) || is_tail(code)));
    };
    Buffer<uint64_t> units;
    for (char32_t code = 0; code < kPlane; ++code) {
      const auto image = (*decompositions_)[code];
      bool stable = !joins_left(image.empty() ? code : image[0]) && (composes() || !is_syllable(code));
      if (stable && !image.empty()) {
        units.clear();
        decompose(code, units);
        stable = normalize(units) == 1 && std::bit_cast<Unit>(units[0]).code == code;
      }
      stable_[code / 64] |= uint64_t{stable} << code % 64;
      if (uint8_t bytes[4]; !stable && code >= 0x80 && utf8::encode(code, bytes))
        unstable_leads_.add(bytes[0]);
    }
    for (uint8_t lead = 0xF0; lead < 0xF5; ++lead) unstable_leads_.add(lead);
  }

  // A stable character is its own normal form and does not interact with what precedes it. So only the
  // stretches of other characters need work, each with the one character before it.
  bool may_change(char32_t code) const { return code >= kPlane || !(stable_[code / 64] >> code % 64 & 1); }

  void apply(Piece piece, Step step) const {
    const auto unstable = [&](char32_t code) { return code >= 0x80 && may_change(code); };
    uint32_t* const starts = step.scratch().more_words.reset(piece.size / 2 + 1);
    size_t count = 0;
    for (const uint32_t at :
         std::span(starts, step.run.simd.list_in(unstable_leads_, piece.text, piece.size, starts))) {
      starts[count] = at;
      count += may_change(utf8::decode(piece.text + at).code);
    }
    step.run.tick(piece.size);
    if (!count) return step.next(piece);
    starts[count] = piece.size;
    Rewriter out(piece, step);
    Buffer<uint64_t>& units = step.scratch().longs;
    for (uint32_t done = 0, next = 0;;) {
      while (starts[next] < done) ++next;
      uint32_t at = starts[next];
      if (done < at && at < piece.size) at -= utf8::decode_before(piece.text + at).length;
      out.copy(done, at);
      if (at == piece.size) return out.finish();
      units.clear();
      do {
        const auto [code, length] = utf8::decode(piece.text + at);
        decompose(code, units);
        at += length;
        step.run.tick();
      } while (at < piece.size && unstable(utf8::decode(piece.text + at).code));
      for (const uint64_t bits : units.view().first(normalize(units))) {
        out.put_taking(std::bit_cast<Unit>(bits).code, std::bit_cast<Unit>(bits).takes);
      }
      done = at;
    }
  }

 private:
  static constexpr char32_t kPlane = 0x10000;
  static uint64_t pair(char32_t first, char32_t second) { return uint64_t{first} << 32 | second; }
  static uint32_t class_of(uint64_t bits) { return std::bit_cast<Unit>(bits).combining_class; }
  bool composes() const { return !composed_.empty(); }

  void decompose(char32_t code, Buffer<uint64_t>& units) const {
    uint32_t takes = 1;
    const auto push = [&](char32_t part) {
      units.push(std::bit_cast<uint64_t>(Unit{part, (*classes_)[part], std::exchange(takes, 0)}));
    };
    if (is_syllable(code)) {
      const char32_t index = code - kSyllables;
      push(kLeads + index / kTailCount / kVowelCount);
      push(kVowels + index / kTailCount % kVowelCount);
      if (index % kTailCount) push(kTails + index % kTailCount);
    }
    for (const char32_t part : (*decompositions_)[code]) push(part);
    if (takes) push(code);
  }

  char32_t compose(char32_t first, char32_t second) const {
    if (first - kLeads < kLeadCount && is_vowel(second)) {
      return kSyllables + ((first - kLeads) * kVowelCount + second - kVowels) * kTailCount;
    }
    if (is_syllable(first) && (first - kSyllables) % kTailCount == 0 && is_tail(second))
      return first + second - kTails;
    const auto found = composed_.find(pair(first, second));
    return found == composed_.end() ? 0 : found->second;
  }

  // Puts marks in order and composes, in place. Returns how many units are left.
  size_t normalize(Buffer<uint64_t>& units) const {
    for (uint64_t* start = units.begin(); start != units.end();) {
      const std::span marks(
          start, std::find_if(start + 1, units.end(), [](uint64_t bits) { return !class_of(bits); }));
      if (!std::ranges::is_sorted(marks, {}, class_of)) std::ranges::stable_sort(marks, {}, class_of);
      start += marks.size();
    }
    if (!composes()) return units.size();
    size_t kept = 0, starter = SIZE_MAX;
    for (const uint64_t bits : units) {
      const Unit unit = std::bit_cast<Unit>(bits);
      if (starter != SIZE_MAX && (starter + 1 == kept || class_of(units[kept - 1]) < unit.combining_class)) {
        const Unit base = std::bit_cast<Unit>(units[starter]);
        if (const char32_t composed = compose(base.code, unit.code)) {
          units[starter] =
              std::bit_cast<uint64_t>(Unit{composed, 0, static_cast<uint32_t>(base.takes + unit.takes)});
          continue;
        }
      }
      if (!unit.combining_class) starter = kept;
      units[kept++] = bits;
    }
    return kept;
  }

  std::shared_ptr<const CharImages> decompositions_;
  SharedLabels classes_;
  std::unordered_map<uint64_t, char32_t> composed_;
  std::vector<uint64_t> stable_;
  simd::ByteSet unstable_leads_;
};

}  // namespace

StagePointer make_normal_form(std::shared_ptr<const CharImages> decompositions,
                              SharedLabels combining_classes, std::span<const uint32_t> compositions) {
  return as_stage(NormalForm(std::move(decompositions), std::move(combining_classes), compositions));
}

}  // namespace tokenloom
