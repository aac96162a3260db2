#include "models/model.hpp"

namespace tokenloom {

void Model::apply(Piece piece, Step step) const {
  Run& run = step.run;
  run.tick(piece.size);
  const Job job{piece, run, step.scratch(), run.alignment ? &step.scratch().spans : nullptr};
  if (job.spans) return align(job);
  // A piece that is all but the whole of a cached fragment would only be stored twice.
  if (!run.cache || (run.cached_size && piece.size + 1 >= run.cached_size)) return encode(job);
  cache_lookup_one(run, piece.text, {0, piece.size}, kWholePiece, [&](uint32_t, uint32_t) { encode(job); });
}

void Model::apply_to_all(Piece text, uint8_t* marks, std::span<const uint32_t> wide_starts, Step step) const {
  constexpr uint32_t kBlock = 4096;
  Run& run = step.run;
  mark_cuts(text, marks, wide_starts);
  const auto encode = [&](uint32_t start, uint32_t end) {
    run.tick(end - start);
    encode_fragment({text.slice(start, end, Place::kFresh), run, step.scratch(), nullptr},
                    (marks[start] & marks[end] & kPieceStarts) == kPieceStarts);
  };
  uint32_t bounds[kBlock + 32];
  bounds[0] = 0;
  for (uint32_t from = 1; from <= text.size; from += kBlock) {
    const size_t count =
        run.simd.list_marked(marks + from, std::min(kBlock, text.size + 1 - from), from, bounds + 1);
    cache_lookup_all(run, text.text, {bounds, count + 1}, kPieceOrPart, encode);
    bounds[0] = bounds[count];
  }
}

void Model::align(const Job& job) const {
  const Piece& piece = job.piece;
  Alignment& alignment = *job.run.alignment;
  size_t index = job.run.ids->size();
  job.spans->clear();
  job.cache_lookup_spans({0, piece.size}, kWholePiece, [&](uint32_t, uint32_t) { encode(job); });
  for (const auto [start, end] : *job.spans) {
    alignment.offsets.push({start_of(piece.origins[start]), end_of(piece.origins[end - 1])});
    alignment.word_count += start && starts_word(utf8::view(piece.text + start, end - start));
    alignment.words.push(alignment.word_count);
    std::string spelled =
        spelling((*job.run.ids)[index], utf8::view(piece.text + start, end - start), start == 0);
    if (!spelled.empty()) alignment.spellings.emplace_back(index, std::move(spelled));
    ++index;
  }
  ++alignment.word_count;
}

Trie Model::trie_of_visible() const {
  std::vector<Trie::Key> keys;
  keys.reserve(vocabulary_->size());
  vocabulary_->for_each([&](std::string_view token, uint32_t id) {
    if (!is_hidden(id)) keys.push_back({token, id});
  });
  return Trie(std::move(keys));
}

std::array<uint32_t, 256> fallback_ids(const Vocabulary& vocabulary, bool byte_fallback) {
  constexpr char kDigits[] = "0123456789ABCDEF";
  std::array<uint32_t, 256> ids;
  for (unsigned byte = 0; byte < ids.size(); ++byte) {
    const char token[] = {'<', '0', 'x', kDigits[byte / 16], kDigits[byte % 16], '>'};
    ids[byte] = byte_fallback ? vocabulary.find({token, sizeof token}) : kNoId;
  }
  return ids;
}

}  // namespace tokenloom
