// Many texts to one flat array of ids, on several threads.
#pragma once

#include "engine/engine.hpp"

namespace tokenloom {

// Row i is ids[bounds[i]] to ids[bounds[i + 1]].
struct Rows {
  Buffer<uint32_t> ids;
  Buffer<int64_t> bounds;
};

struct BatchOptions : CallOptions {
  std::vector<uint32_t> before, after;  // Put around each text.
  // A text need not be read further than it takes to find this many ids at its start, or at its end.
  size_t enough = SIZE_MAX;
  bool from_end = false;
  size_t threads = 1;
};

struct Encoded : Rows {
  size_t dropped = 0;
  size_t first_dropping = SIZE_MAX;  // The first text that lost a character.
};

// `poll` is called now and then on the calling thread, and may throw.
Encoded encode_batch(const Engine& engine, std::span<const Text> texts, const BatchOptions& options,
                     const std::function<void()>& poll);

}  // namespace tokenloom
