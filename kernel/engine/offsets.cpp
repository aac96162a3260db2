#include "engine/offsets.hpp"

#include <stdexcept>

#include "base/thread_pool.hpp"

namespace tokenloom {
namespace {

// One thread's work.
class RowAligner {
 public:
  RowAligner(const EncodedRows& rows, Span* spans, const std::function<void()>& poll)
      : rows_(rows), spans_(spans), poll_(poll) {}

  void align_row(size_t row) {
    const Layout& layout = rows_.layout;
    const size_t start = rows_.bounds[row], end = rows_.bounds[row + 1];
    size_t fixed = 0, filled = 0;
    for (const Layout::Slot& slot : layout.slots) fixed += slot.ids.size();
    const auto count_of = [&](const Layout::Slot& slot) -> size_t {
      if (slot.text < 0) return slot.ids.size();
      return rows_.kept.empty() ? end - start - std::min(fixed, end - start)
                                : rows_.kept[2 * row + slot.text];
    };
    for (const Layout::Slot& slot : layout.slots) filled += count_of(slot);
    if (filled > end - start) throw std::out_of_range("a row is shorter than its parts");
    size_t at = rows_.pads_at_start ? end - filled : start;
    std::fill(spans_ + start, spans_ + at, Span{});
    for (size_t index = 0; index < layout.slots.size(); ++index) {
      const Layout::Slot& slot = layout.slots[index];
      const std::span<Span> spans(spans_ + at, count_of(slot));
      const size_t sequence = (rows_.first_row + row) * (1 + layout.is_pair) + slot.text;
      if (slot.text < 0) {
        std::ranges::fill(spans, Span{});
      } else if (!spans.empty()) {
        align_sequence(sequence, rows_.ids.subspan(at, spans.size()), rows_.trims[index], spans);
      }
      at += spans.size();
    }
    std::fill(spans_ + at, spans_ + end, Span{});
  }

 private:
  void align_sequence(size_t sequence, std::span<const uint32_t> ids, const Trims& trims,
                      std::span<Span> spans) {
    const bool is_text = rows_.starts.empty();
    const size_t first = is_text ? sequence : rows_.starts[sequence];
    const size_t stop = is_text ? sequence + 1 : rows_.starts[sequence + 1];
    if (stop > rows_.texts.size()) throw std::out_of_range("a row has no text");
    const auto trim = [&](auto margins_at) {
      for (size_t index = 0; index < spans.size() && !trims.empty(); ++index)
        spans[index] = trimmed(spans[index], margins_at(index), trims, index == 0);
    };
    if (stop == first + 1 && from_lengths(first, ids, spans))
      return trim([&](size_t index) { return rows_.lengths->margins(ids[index]); });
    encode(first, stop, true);
    const size_t skipped = keep(spans);
    trim([&](size_t index) {
      return margins_of(whole_.spelling(skipped + index, rows_.vocabulary), rows_.white_space);
    });
  }

  bool from_lengths(size_t text, std::span<const uint32_t> ids, std::span<Span> spans) {
    if (!rows_.lengths || !rows_.lengths->classify(rows_.texts[text], kinds_)) return false;
    // A row's last ids could add up by chance: a prefix among them may make up for a token that was cut off.
    if (!rows_.layout.budget.keep_end && rows_.lengths->place(ids, kinds_.view(), spans.data())) return true;
    if (rows_.kept.empty()) return false;
    // The row may be truncated, and only all the ids of its text add up.
    encode(text, text + 1, false);
    if (!rows_.lengths->place(whole_.ids.view(), kinds_.view(), whole_.offsets.reset(whole_.ids.size())))
      return false;
    keep(spans);
    return true;
  }

  void encode(size_t first, size_t stop, bool with_offsets) {
    const Engine& engine = rows_.engine;
    whole_.ids.clear();
    whole_.offsets.clear();
    whole_.words.clear();
    whole_.spellings.clear();
    whole_.dropped.clear();
    Run run(engine.stages, engine.cache.get(), *engine.simd);
    run.ids = &whole_.ids;
    run.alignment = with_offsets ? &whole_ : nullptr;
    run.split_special_tokens = rows_.options.split_special_tokens;
    run.poll = &poll_;
    for (size_t index = first; index < stop; ++index) {
      const Text& text = rows_.texts[index];
      run.random_state = mix(rows_.options.seed, index);
      try {
        with_offsets ? engine.align(text, rows_.options.on_invalid, run)
                     : engine.encode(text, 0, text.length, rows_.options.on_invalid, run);
      } catch (EncodeFailure& failure) {
        failure.item = index;
        throw;
      }
    }
  }

  // Copies the offsets that truncation keeps, and returns how many come before them.
  size_t keep(std::span<Span> spans) const {
    if (spans.size() > whole_.offsets.size()) throw std::out_of_range("a row has more ids than its text");
    const size_t skipped = rows_.layout.budget.keep_end ? whole_.offsets.size() - spans.size() : 0;
    std::copy_n(whole_.offsets.data() + skipped, spans.size(), spans.data());
    return skipped;
  }

  const EncodedRows& rows_;
  Span* const spans_;
  const std::function<void()>& poll_;
  Buffer<uint8_t> kinds_;
  Aligned whole_;
};

// A task is the rows that start among this many ids.
constexpr size_t kTaskIds = 1 << 14;

// False if a thread failed, or was lost in a fork.
bool align_on_threads(const EncodedRows& rows, Span* spans, size_t helpers,
                      const std::function<void()>& poll) {
  struct Stopped {};
  const ForkWatch watch;
  std::atomic<size_t> next_task = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr interruption;
  const auto poll_safely = [&] {
    try {
      if (!interruption) poll();
    } catch (...) {
      interruption = std::current_exception();
      has_failed = true;
    }
  };
  const auto row_at = [&](size_t task) -> size_t {
    const auto starts = rows.bounds.first(rows.bounds.size() - 1);
    return std::ranges::lower_bound(starts, static_cast<int64_t>(task * kTaskIds)) - starts.begin();
  };
  const auto work = [&](bool is_caller) {
    try {
      const std::function<void()> check_in = [&] {
        if (is_caller) poll_safely();
        if (has_failed || watch.is_in_child()) throw Stopped{};
      };
      RowAligner aligner(rows, spans, check_in);
      for (size_t task; (task = next_task++) * kTaskIds < rows.ids.size(); check_in()) {
        for (size_t row = row_at(task), stop = row_at(task + 1); row < stop; ++row) aligner.align_row(row);
      }
    } catch (...) {
      has_failed = true;
    }
  };
  run_on_threads(helpers, work, poll_safely);
  if (interruption) std::rethrow_exception(interruption);
  return !has_failed && !watch.is_in_child();
}

}  // namespace

Span trimmed(Span span, Margins margins, const Trims& trims, bool is_first) {
  for (const auto& [add_prefix_space, opens] : trims) {
    // One leading space of a first token is taken to be the added one, which covers nothing.
    const bool is_added =
        margins.leading == 1 && add_prefix_space && ((opens && is_first) || span.start == 0);
    span.start = std::min(span.start + (is_added ? 0 : margins.leading), span.end);
    if (span.end >= margins.trailing) span.end = std::max(span.end - margins.trailing, span.start);
  }
  return span;
}

std::string_view Aligned::spelling(size_t index, const Vocabulary& vocabulary) const {
  const auto found =
      std::ranges::lower_bound(spellings, index, {}, [](const auto& entry) { return entry.first; });
  return found != spellings.end() && found->first == index ? found->second : vocabulary.token(ids[index]);
}

Buffer<uint32_t> find_offsets(const EncodedRows& rows, size_t threads, const std::function<void()>& poll) {
  Buffer<uint32_t> edges;
  Span* const spans = reinterpret_cast<Span*>(edges.reset(2 * rows.ids.size()));
  const size_t count = rows.bounds.size() - 1;
  const size_t workers = std::min({threads, count, rows.ids.size() / kTaskIds});
  if (workers > 1 && align_on_threads(rows, spans, workers - 1, poll)) return edges;
  // One thread also finds the first error, if the others met one.
  RowAligner aligner(rows, spans, poll);
  for (size_t row = 0, polled_at = 0; row < count; ++row) {
    aligner.align_row(row);
    if (const size_t task = rows.bounds[row] / kTaskIds; task != std::exchange(polled_at, task)) poll();
  }
  return edges;
}

}  // namespace tokenloom
