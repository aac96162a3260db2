#include "stages/continuation.hpp"

namespace tokenloom {
namespace {

struct StartApart {
  StagePointer at_start, elsewhere;

  void apply(Piece piece, Step step) const {
    const StagePointer& stage = piece.place == Place::kTextStart ? at_start : elsewhere;
    stage ? stage->apply(piece, step) : step.next(piece);
  }
};

}  // namespace

StagePointer make_start_apart(StagePointer at_start, StagePointer elsewhere) {
  return as_stage(StartApart{std::move(at_start), std::move(elsewhere)});
}

}  // namespace tokenloom
