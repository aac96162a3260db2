#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "bindings/bindings.hpp"

namespace tokenloom {

// Lets other Python threads run, and Ctrl-C through.
class GilRelease {
 public:
  explicit GilRelease(bool is_worth_it) : released_(is_worth_it ? PyEval_SaveThread() : nullptr) {}
  ~GilRelease() { lock(); }
  const std::function<void()> poll = [this] {
    if (Clock::now() < next_poll_) return;
    lock();
    std::optional<nb::python_error> raised;
    if (PyErr_CheckSignals() != 0) raised.emplace();
    if (released_) PyEval_SaveThread();
    if (raised) throw std::move(*raised);
    next_poll_ = Clock::now() + kPollEvery;
  };

 private:
  void lock() const {
    if (released_) or_sleep_at_exit([&] { PyEval_RestoreThread(released_); });
  }

  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPollEvery{100};
  Clock::time_point next_poll_ = Clock::now() + kPollEvery;
  PyThreadState* const released_;
};

}  // namespace tokenloom
