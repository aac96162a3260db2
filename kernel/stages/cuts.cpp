#include "stages/cuts.hpp"

#include "engine/cache_lookup.hpp"
#include "stages/stages.hpp"

namespace tokenloom {
namespace {

constexpr char32_t kPlane = 0x10000;

bool has(const PlaneSet& chars, char32_t code) { return code < kPlane && chars[code / 8] >> code % 8 & 1; }

void set(PlaneSet& chars, char32_t code, bool value) {
  chars[code / 8] = (chars[code / 8] & ~(1 << code % 8)) | value << code % 8;
}

// Bit i of a byte becomes the lowest bit of byte i.
uint64_t spread(uint64_t bits) {
  return (((bits * 0x0101010101010101 & 0x8040201008040201) + 0x7F7F7F7F7F7F7F7F) >> 7) & 0x0101010101010101;
}

}  // namespace

Cuts::Cuts(std::span<const CutRule> rules, bool places_differ, bool matches_specials)
    : classes_(kPlane + 1), places_differ_(places_differ), matches_specials_(matches_specials) {
  for (size_t index = 0; index < rules.size(); ++index) open_rules_ |= rules[index].is_open << index;
  // Characters with the same roles are a class. Those for which none is left get no roles, and so no cuts.
  size_t class_count = 1;
  roles_[0].then = open_rules_;
  const auto classify = [&](char32_t code, uint8_t before, uint8_t after, uint8_t then) {
    const auto fits = [&](CharRoles roles) {
      return roles.before == before && roles.after == after && roles.then == then;
    };
    if (code && fits(roles_[classes_[code] = classes_[code - 1]])) return;
    const size_t found = std::find_if(roles_.begin(), roles_.begin() + class_count, fits) - roles_.begin();
    const bool has_room = found < (code < 0x80 ? ascii_.kClasses : roles_.size());
    if (has_room && found == class_count) roles_[class_count++] = {{before, after, then}};
    classes_[code] = has_room ? found : 0;
  };
  for (char32_t first = 0; first < kPlane; first += 8) {
    simd::Roles<uint64_t> eight{};
    for (size_t index = 0; index < rules.size(); ++index) {
      eight.before |= spread(rules[index].before[first / 8]) << index;
      eight.after |= spread(rules[index].after[first / 8]) << index;
      eight.then |= spread(rules[index].then[first / 8]) << index;
    }
    for (int lane = 0; lane < 8; ++lane) {
      classify(first + lane, eight.before >> 8 * lane, eight.after >> 8 * lane,
               eight.then >> 8 * lane | open_rules_);
    }
  }
  std::copy_n(classes_.begin(), sizeof ascii_.classes, ascii_.classes);
  for (size_t index = 0; index < ascii_.kClasses; ++index) {
    ascii_.roles.before[index] = roles_[index].before;
    ascii_.roles.after[index] = roles_[index].after;
    ascii_.roles.then[index] = roles_[index].then;
  }
}

// A rule is one bit. There is a cut at offset i where before[i - 1] & after[i] & then[i + 1] is not zero:
//   text     e    ' '   C3   A9   ','
//   before   B(e) B( )  0    B(é) B(,)      a wide character acts on its last byte,
//   after    A(e) A( )  A(é) 0    A(,)      on its first,
//   then     T(e) T( )  T(é) open T(,)      and on its first, while its second lets only open rules through
size_t Cuts::find(const simd::Backend& simd, const uint8_t* text, uint32_t size, uint32_t from,
                  uint32_t* out) const {
  constexpr size_t kRoom = kBlock + 128;
  const uint32_t to = std::min<uint64_t>(uint64_t{from} + kBlock, size);
  uint32_t first = from - 1;
  while (utf8::is_continuation(text[first])) --first;
  alignas(64) uint8_t before[kRoom], after[kRoom], then[kRoom];
  uint32_t wide_starts[kRoom / 2];
  const size_t wide_count =
      simd.classify(ascii_, text + first, std::min(to + 1, size) - first, {before, after, then}, wide_starts);
  for (const uint32_t at : std::span(wide_starts, wide_count)) {
    const auto [code, length] = utf8::decode(text + first + at);
    const CharRoles roles = roles_[classes_[std::min(code, kPlane)]];
    before[at + length - 1] = roles.before;
    after[at] = roles.after;
    then[at] = roles.then;
  }
  if (to == size) then[size - first] = open_rules_;
  const uint32_t offset = from - first;
  return simd.list_common({before + offset - 1, after + offset, then + offset + 1}, to - from, from, out);
}

void Cuts::apply(Piece piece, Step step) const {
  if (piece.origins) return step.next(piece);
  Run& run = step.run;
  const uint32_t kind = kRaw + (matches_specials_ && run.split_special_tokens) * kSpecialsSplit;
  Place place = places_differ_ ? piece.place : Place::kContinued;
  const auto encode = [&](uint32_t start, uint32_t end) {
    run.cached_size = end - start <= CacheKey::kLongest ? end - start : 0;
    step.next(piece.slice(start, end, place));
  };
  uint32_t bounds[kBlock + 32];
  bounds[0] = 0;
  for (uint32_t from = 1; from <= piece.size; from += kBlock) {
    size_t count = 1 + find(run.simd, piece.text, piece.size, from, bounds + 1);
    if (from + kBlock > piece.size) bounds[count++] = piece.size;
    std::span<const uint32_t> pending(bounds, count);
    if (place != Place::kContinued && count > 1) {
      cache_lookup_one(run, piece.text, {0, bounds[1]}, kind + static_cast<uint32_t>(place), encode);
      place = Place::kContinued;
      pending = pending.subspan(1);
    }
    cache_lookup_all(run, piece.text, pending, kind, encode);
    bounds[0] = bounds[count - 1];
  }
}

Edges::Edges(std::shared_ptr<const Stage> stage) {
  struct Note {
    std::vector<Change>& changes;
    void apply(Piece piece, Step) const {
      const auto [first, length] = utf8::decode(piece.text);
      changes.back() = {changes.back().code, first, utf8::decode_before(piece.text + piece.size).code,
                        length == piece.size};
    }
  };
  const Stages stages{stage, as_stage(Note{changes_})};
  Run run(stages, nullptr, simd::kPortable);
  uint8_t text[4 + kSlack] = {};
  for (char32_t code = 0; code < kPlane; ++code) {
    if (!stage->may_change(code) || utf8::is_surrogate(code)) continue;
    // If nothing comes out, the ends stay outside every set.
    changes_.push_back({code, kPlane, kPlane, false});
    run.start({text, static_cast<uint32_t>(utf8::encode(code, text) - text), Place::kFresh, nullptr});
  }
}

PlaneSet Edges::preimage(const PlaneSet& chars, char32_t Change::* end) const {
  PlaneSet found = chars;
  for (const Change& change : changes_) set(found, change.code, has(chars, change.*end));
  return found;
}

PlaneSet Edges::single() const {
  PlaneSet found;
  found.fill(0xFF);
  for (const Change& change : changes_) set(found, change.code, change.is_single);
  return found;
}

}  // namespace tokenloom
