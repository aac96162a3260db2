#include "engine/stage.hpp"

namespace tokenloom {
namespace {

// A buffer that one huge piece made grow is not kept.
constexpr size_t kLargestKeptScratch = size_t{4} << 20;

// A run takes these and gives them back, so one that starts inside another simply gets new ones.
thread_local std::vector<Scratch> spare_scratch;
thread_local WordQueue spare_word_queue;

}  // namespace

Run::Run(const Stages& stages, Cache* cache, const simd::Backend& backend)
    : cache(cache),
      word_queue(std::move(spare_word_queue)),
      simd(backend),
      stages_(stages),
      scratch_(std::move(spare_scratch)) {
  if (scratch_.size() <= stages.size()) scratch_.resize(stages.size() + 1);
}

Run::~Run() {
  for (Scratch& scratch : scratch_) {
    if (scratch.capacity_bytes() > kLargestKeptScratch) scratch = {};
  }
  spare_scratch = std::move(scratch_);
  word_queue.clear();
  spare_word_queue = std::move(word_queue);
}

void Run::flush() {
  const auto words = word_queue.words();
  if (words.empty()) return;
  for (size_t done = 0; done < words.size(); done += Word::kMostAtOnce) {
    const auto some = words.subspan(done, std::min(words.size() - done, Word::kMostAtOnce));
    stages_.back()->finish(some, {*this, stages_.size() - 1});
  }
  word_queue.flush(*ids, cache, simd);
}

void Run::check_in() {
  patience_ = kPatience;
  if (poll) (*poll)();
}

void fill_origins(const uint8_t* text, uint32_t size, Buffer<Origin>& origins) {
  Origin* out = origins.reset(size);
  Origin origin = -1;
  for (uint32_t at = 0; at < size; ++at) out[at] = origin += utf8::is_continuation(text[at]) ? 0 : 2;
}

}  // namespace tokenloom
