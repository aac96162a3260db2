#include "engine/batch.hpp"

#include <map>
#include <optional>
#include <shared_mutex>

#include "base/thread_pool.hpp"

namespace tokenloom {
namespace {

struct Position {
  size_t text = 0, at = 0;
};

// A stretch of the batch that one thread encodes: several short texts, or part of a long one.
struct Task {
  size_t number = 0;
  Position start, end;
};

struct Stopped {};

class Batch {
 public:
  Batch(const Engine& engine, std::span<const Text> texts, const BatchOptions& options)
      : engine_(engine), texts_(texts), options_(options) {
    result_.bounds.reset(texts.size() + 1)[0] = 0;
  }

  // Nothing in the child of a fork that has cost it its helpers.
  std::optional<Encoded> encode(const std::function<void()>& poll) {
    size_t length = 0;
    for (const Text& text : texts_) length += std::min(text.length, wanted_length()) + 1;
    if (engine_.cache) engine_.cache->expect(length);
    // Untouched memory costs nothing, and growing later could copy. But the system refuses more than it has.
    const size_t likely_ids = std::min<size_t>(length / 2, 1 << 28);
    if (likely_ids < kHugePage || can_spare(likely_ids * sizeof(uint32_t))) result_.ids.room(likely_ids);
    helpers_ = std::min(options_.threads - 1, length / engine_.stretch_length);
    const auto guarded = [&](const size_t& task_number, auto action) {
      try {
        action();
      } catch (const Stopped&) {
      } catch (...) {
        fail(task_number);
      }
    };
    const auto work = [&](bool is_caller) {
      Task task;
      const auto check_in = [&] {
        if (is_caller) guarded(0, std::cref(poll));
        if (task.number >= stop_from_ || is_orphaned()) throw Stopped{};
      };
      guarded(task.number, [&] { take_tasks(task, std::cref(check_in), helpers_ == 0); });
    };
    helpers_ ? run_on_threads(helpers_, work, [&] { guarded(0, std::cref(poll)); }) : work(true);
    if (is_orphaned()) return std::nullopt;
    if (failure_) std::rethrow_exception(failure_);
    result_.ids.shrink();
    return std::move(result_);
  }

  // What was raised in the child, such as the handler's own SystemExit.
  std::exception_ptr failure_in_child;

 private:
  // Python may run, and so fork, at any place in a text. From then on no lock of the batch may be taken.
  bool is_orphaned() const { return helpers_ && watch_.is_in_child(); }
  bool stops_early() const { return options_.enough != SIZE_MAX; }
  size_t wanted_length() const { return stops_early() ? 6 * options_.enough + 32 : SIZE_MAX; }

  // Earlier tasks go on, so the error that is reported is the first of the batch with any number of threads.
  void fail(size_t task_number) {
    if (is_orphaned()) {
      failure_in_child = std::current_exception();
      return;
    }
    const std::lock_guard lock(order_mutex_);
    if (task_number >= stop_from_) return;
    stop_from_ = task_number;
    failure_ = std::current_exception();
  }

  bool take(Task& task, Run& run) {
    const std::lock_guard lock(task_mutex_);
    if (next_.text == texts_.size()) return false;
    task = {task_count_++, next_, next_};
    for (size_t length = 0; next_.text < texts_.size() && length < engine_.stretch_length;) {
      const Text& text = texts_[next_.text];
      const bool is_long = !stops_early() && text.length - next_.at > 2 * engine_.stretch_length;
      const size_t end =
          is_long ? engine_.next_cut(text, next_.at + engine_.stretch_length, run) : text.length;
      length += std::min(end - next_.at, wanted_length()) + 1;
      next_ = end == text.length ? Position{next_.text + 1, 0} : Position{next_.text, end};
    }
    task.end = next_;
    return task.number < stop_from_;
  }

  void take_tasks(Task& task, const std::function<void()>& check_in, bool is_alone) {
    Run run(engine_.stages, engine_.cache.get(), *engine_.simd);
    run.split_special_tokens = options_.split_special_tokens;
    // A template's id may look like a gap, which a flush would close.
    run.flushes_each_text = stops_early() || std::ranges::count(options_.before, kNoId) ||
                            std::ranges::count(options_.after, kNoId);
    Buffer<uint32_t> own_ids;
    run.ids = is_alone ? &result_.ids : &own_ids;
    // Nothing may wait for the interpreter while it holds the lock in `take`.
    for (; take(task, run); run.poll = nullptr) {
      run.poll = &check_in;
      for (size_t index = task.start.text; index < task.end.text + (task.end.at > 0); ++index) {
        encode_text(index, task, run);
      }
      run.flush();
      if (!is_alone) deliver(task, own_ids);
      check_in();
    }
  }

  void encode_text(size_t index, const Task& task, Run& run) {
    const Text& text = texts_[index];
    const size_t start = index == task.start.text ? task.start.at : 0;
    const size_t end = index == task.end.text ? task.end.at : text.length;
    if (index + 1 < texts_.size()) texts_[index + 1].prefetch();
    if (start == 0) run.ids->append(options_.before);
    run.random_state = mix(options_.seed, index);
    try {
      stops_early() ? encode_enough(text, run) : engine_.encode(text, start, end, options_.on_invalid, run);
    } catch (EncodeFailure& failure) {
      if (is_orphaned()) throw Stopped{};  // The next try finds the batch's first error.
      failure.item = index;
      throw;
    }
    if (is_orphaned()) throw Stopped{};
    if (run.dropped) {
      const std::lock_guard lock(order_mutex_);
      result_.dropped += std::exchange(run.dropped, 0);
      result_.first_dropping = std::min(result_.first_dropping, index);
    }
    if (end < text.length) return;
    run.ids->append(options_.after);
    run.word_queue.note_end(result_.bounds[index + 1], *run.ids);
  }

  void encode_enough(const Text& text, Run& run) const {
    const size_t first = run.ids->size();
    size_t length = wanted_length();
    for (size_t done = 0; done < text.length && run.ids->size() - first < options_.enough; length *= 2) {
      if (options_.from_end) {
        const size_t start = length < text.length ? engine_.next_cut(text, text.length - length, run) : 0;
        run.ids->truncate(first);
        run.dropped = 0;
        engine_.encode(text, start, text.length, options_.on_invalid, run);
        done = text.length - start;
      } else {
        const size_t start = std::exchange(done, engine_.next_cut(text, done + length, run));
        engine_.encode(text, start, done, options_.on_invalid, run);
      }
    }
    if (run.ids->size() - first <= options_.enough) return;
    if (options_.from_end)
      std::copy(run.ids->end() - options_.enough, run.ids->end(), run.ids->data() + first);
    run.ids->truncate(first + options_.enough);
  }

  // A task's place in the result is known once all before it are done. Whoever finishes the next in line also
  // copies those that were waiting behind it, so no thread waits for another.
  void deliver(const Task& task, Buffer<uint32_t>& ids) {
    std::unique_lock lock(order_mutex_);
    finished_.try_emplace(task.number, task, std::move(ids));
    while (auto next = finished_.extract(delivered_)) {
      auto& [ready, ready_ids] = next.mapped();
      const size_t offset = result_.ids.size();
      if ((offset + ready_ids.size() + 1) * sizeof(uint32_t) > result_.ids.capacity_bytes()) {
        const std::lock_guard no_copies(growth_mutex_);
        result_.ids.room(ready_ids.size());
      }
      uint32_t* const target = result_.ids.end();
      result_.ids.commit(target + ready_ids.size());
      ++delivered_;
      {
        const std::shared_lock no_growth(growth_mutex_);
        lock.unlock();
        std::ranges::copy(ready_ids, target);
      }
      for (size_t index = ready.start.text; index < ready.end.text; ++index)
        result_.bounds[index + 1] += offset;
      ids = std::move(ready_ids);
      ids.clear();
      lock.lock();
    }
  }

  const Engine& engine_;
  const std::span<const Text> texts_;
  const BatchOptions& options_;
  const ForkWatch watch_;
  size_t helpers_ = 0;
  Encoded result_;

  std::mutex task_mutex_;
  Position next_;
  size_t task_count_ = 0;

  std::mutex order_mutex_;
  std::shared_mutex growth_mutex_;
  std::map<size_t, std::pair<Task, Buffer<uint32_t>>> finished_;
  size_t delivered_ = 0;
  std::atomic<size_t> stop_from_ = SIZE_MAX;
  std::exception_ptr failure_;
};

}  // namespace

Encoded encode_batch(const Engine& engine, std::span<const Text> texts, const BatchOptions& options,
                     const std::function<void()>& poll) {
  for (;;) {
    auto batch = std::make_unique<Batch>(engine, texts, options);
    if (auto encoded = batch->encode(poll)) return std::move(*encoded);
    // Its helpers may have left it half changed, so the child cannot even free it, and begins again.
    const std::exception_ptr failure = std::exchange(batch.release()->failure_in_child, nullptr);
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace tokenloom
