#pragma once

#include "engine/stage.hpp"

namespace tokenloom {

// The tokens of one text, with all that is known of them.
struct Aligned : Alignment {
  Buffer<uint32_t> ids;
};

}  // namespace tokenloom
