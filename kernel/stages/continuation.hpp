// For a text that follows other ids, whose start must not be treated as one.
#pragma once

#include "stages/stages.hpp"

namespace tokenloom {

// Runs `at_start` on the piece that starts the caller's text, and `elsewhere` on all others. A null stage
// passes its pieces on as they are.
StagePointer make_start_apart(StagePointer at_start, StagePointer elsewhere);

}  // namespace tokenloom
