// The stages that have nothing to offer but `apply`, and how to make them.
#pragma once

#include "base/char_table.hpp"
#include "engine/matcher.hpp"
#include "engine/stage.hpp"

namespace tokenloom {

using StagePointer = std::shared_ptr<Stage>;
using SharedLabels = std::shared_ptr<const Labels>;

// Makes a stage of any record that has `apply`, and perhaps `may_change`.
template <typename Record>
StagePointer as_stage(Record record) {
  struct Wrapped final : Stage {
    explicit Wrapped(Record&& given) : record(std::move(given)) {}
    void apply(Piece piece, Step step) const override { record.apply(piece, step); }
    bool may_change([[maybe_unused]] char32_t code) const override {
      if constexpr (requires { record.may_change(code); }) return record.may_change(code);
      return true;
    }
    Record record;
  };
  return std::make_shared<Wrapped>(std::move(record));
}

// Replaces characters by their label: 0 keeps, and any other n writes `texts[n - 1]`, in which kItself
// stands for the character.
inline constexpr char32_t kItself = kCodePoints;
StagePointer make_char_map(SharedLabels labels, std::vector<std::u32string> texts);
StagePointer make_image_map(std::shared_ptr<const CharImages> images);
StagePointer make_byte_map();
StagePointer make_replace(std::shared_ptr<const Matcher> matcher, std::string content);
StagePointer make_strip(SharedLabels white_space, bool left, bool right);
// `unless_there` leaves a piece that starts with the marker alone; `at_text_start` all but those whose first
// character comes from the very start of the caller's text.
StagePointer make_prefix(std::string marker, bool unless_there, bool at_text_start);
// Gives origins to pieces that have none, for pipelines whose ids depend on them.
StagePointer make_tracker(bool only_text_start);

// `compositions` holds triples of first, second and composed. Without them the form is NFD or NFKD.
StagePointer make_normal_form(std::shared_ptr<const CharImages> decompositions,
                              SharedLabels combining_classes, std::span<const uint32_t> compositions);

// Bit `2 * previous + next` of `cuts` says whether a cut falls between two parts, each 1 if it is a
// delimiter.
StagePointer make_split(std::shared_ptr<const Matcher> matcher, bool invert, uint32_t cuts,
                        bool drop_delimiters);
StagePointer make_fixed_length(uint64_t length);
// Label 0 belongs to every script.
StagePointer make_script_split(SharedLabels scripts);

}  // namespace tokenloom
