// The main fast path. The compiler proves that the stages after this one give the same ids when the text is
// cut between certain characters. So the fragments between such cuts are looked up in the cache as they are,
// and the rest of the pipeline runs only for those that are new.
#pragma once

#include <array>

#include "engine/stage.hpp"

namespace tokenloom {

// One bit for each code point of the Basic Multilingual Plane. No rule speaks of the others.
using PlaneSet = std::array<uint8_t, 0x10000 / 8>;

// A cut may fall after a character of `before` and before one of `after`, if the next is one of `then`.
struct CutRule {
  PlaneSet before, after, then;
  bool is_open;  // Anything may follow, or nothing. Only open rules cut before a character of several bytes.
};

class Cuts final : public Stage {
 public:
  static constexpr size_t kMostRules = 8;

  // `places_differ`: a later stage treats the start of a segment apart. `matches_specials`: one matches them.
  Cuts(std::span<const CutRule> rules, bool places_differ, bool matches_specials);

  void apply(Piece piece, Step step) const override;

  static constexpr uint32_t kBlock = 1024;
  // Lists the cuts among the kBlock offsets from `from`, which is at least 1. `out` has room for kBlock + 16.
  size_t find(const simd::Backend& simd, const uint8_t* text, uint32_t size, uint32_t from,
              uint32_t* out) const;

 private:
  struct alignas(4) CharRoles : simd::Roles<uint8_t> {};

  simd::AsciiRoles ascii_;
  std::vector<uint8_t> classes_;  // The last entry serves every character above the plane.
  std::array<CharRoles, 256> roles_{};
  uint8_t open_rules_ = 0;
  bool places_differ_, matches_specials_;
};

// The characters of the plane that a stage changes when it sees them alone, with the two ends of the result.
class Edges {
 public:
  explicit Edges(std::shared_ptr<const Stage> stage);

  // The characters whose result starts, or ends, with one of `chars`.
  PlaneSet starting_in(const PlaneSet& chars) const { return preimage(chars, &Change::first); }
  PlaneSet ending_in(const PlaneSet& chars) const { return preimage(chars, &Change::last); }
  // Those whose result is one character.
  PlaneSet single() const;

 private:
  struct Change {
    char32_t code, first, last;
    bool is_single;
  };
  PlaneSet preimage(const PlaneSet& chars, char32_t Change::* end) const;

  std::vector<Change> changes_;
};

}  // namespace tokenloom
