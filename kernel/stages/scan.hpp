// The fast path of a pipeline that ends in one pattern and a model. It finds the very pieces of a whole text
// at about a cycle a byte, and the model looks them all up at once.
#pragma once

#include "engine/matcher.hpp"
#include "models/model.hpp"

namespace tokenloom {

// It stands before the Split stage that it mirrors, and leaves that one the pieces with origins.
class Scan final : public Stage {
 public:
  // For an automaton that does not look behind and has no empty match. Bit `2 * ends + starts` of `cuts` says
  // whether a piece ends where a match does, or starts. Null if the tables would be too large.
  static std::shared_ptr<Stage> make(const Automaton& automaton, uint32_t cuts,
                                     std::shared_ptr<const Model> model);

  void apply(Piece piece, Step step) const override;

 private:
  Scan(const Automaton& automaton, uint32_t cuts, std::shared_ptr<const Model> model);
  void classify_wide(const uint8_t* text, std::span<const uint32_t> starts, uint8_t* out) const;
  void sweep(uint16_t* pairs, uint32_t* moves, size_t count) const;

  CharTable<uint16_t> classes_;
  uint8_t ascii_classes_[128];
  uint8_t end_class_;
  // By a future's offset plus two classes: the offset of the future before both, over 4, above a move.
  std::vector<uint32_t> ahead_;
  // By a move plus a state: the marks of the two bytes, with the next state in the first.
  std::vector<uint16_t> walk_;
  std::shared_ptr<const Model> model_;
};

}  // namespace tokenloom
