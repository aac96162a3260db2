#pragma once

#include "stages/charsmap.hpp"

namespace tokenloom {

struct SentencePieceOptions {
  std::shared_ptr<const Charsmap> charsmap;  // May be null.
  std::vector<std::string> kept;             // Texts that the map leaves alone.
  std::string marker;                        // What a space becomes. Never empty.
  bool adds_prefix, adds_suffix, trims;
};

StagePointer make_sentencepiece_normalizer(SentencePieceOptions options);

}  // namespace tokenloom
