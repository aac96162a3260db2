#include "pool.hpp"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <memory>
#include <system_error>
#include <thread>
#include <vector>

namespace tokenloom {
namespace {

using Work = std::function<void(bool)>;

class Helper {
 public:
  Helper() : thread_([this] { serve(); }) {}
  ~Helper() {
    set([&] { retired_ = true; });
    thread_.join();
  }
  void start(const Work& work) {
    set([&] { work_ = &work; });
  }
  bool finishes_within(std::chrono::milliseconds time) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, time, [&] { return !work_; });
  }

 private:
  template <typename Change>
  void set(Change change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }
  void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return work_ || retired_; });
      if (retired_) return;
      lock.unlock();
      (*work_)(false);
      set([&] { work_ = nullptr; });
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  const Work* work_ = nullptr;
  bool retired_ = false;
  std::thread thread_;
};

struct Pool {
  std::mutex mutex;
  std::vector<std::unique_ptr<Helper>> idle;
};

// Never destroyed: other threads may still be encoding while the process exits.
Pool& pool = *new Pool;

// Idle helpers end before a fork, so a process that had one thread of its own has one again.
[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] {
      pool.mutex.lock();
      pool.idle.clear();
    },
    [] { pool.mutex.unlock(); }, [] { pool.mutex.unlock(); });

std::vector<std::unique_ptr<Helper>> borrow(size_t count) {
  std::vector<std::unique_ptr<Helper>> team;
  const std::lock_guard lock(pool.mutex);
  for (; team.size() < count && !pool.idle.empty(); pool.idle.pop_back())
    team.push_back(std::move(pool.idle.back()));
  try {
    while (team.size() < count) team.push_back(std::make_unique<Helper>());
  } catch (const std::system_error&) {
    // The system grants no more threads, and fewer do the same work.
  }
  return team;
}

}  // namespace

std::mutex& fork_safe_mutex() { return pool.mutex; }

void run_on_threads(size_t helpers, const Work& work, const std::function<void()>& while_waiting) {
  auto team = borrow(helpers);
  for (const auto& helper : team) helper->start(work);
  work(true);
  for (const auto& helper : team) {
    while (!helper->finishes_within(std::chrono::milliseconds(50))) while_waiting();
  }
  const std::lock_guard lock(pool.mutex);
  std::ranges::move(team, std::back_inserter(pool.idle));
}

}  // namespace tokenloom
