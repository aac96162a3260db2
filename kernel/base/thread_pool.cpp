#include "base/thread_pool.hpp"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <exception>
#include <list>

#include "engine/stage.hpp"

namespace tokenloom {
namespace {

using Work = std::function<void(bool)>;

// The default follows `ulimit -s`, which clusters set to gigabytes.
constexpr size_t kStackBytes = 8 << 20;
// With the arena that glibc's allocator reserves for a thread.
constexpr size_t kThreadBytes = kStackBytes + (64 << 20);

// Above any cap.
constexpr size_t kPlenty = size_t{1} << 60;

class Helper {
 public:
  Helper() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kStackBytes);
    const int error = pthread_create(
        &thread_, &attributes,
        [](void* self) -> void* { return static_cast<Helper*>(self)->serve(), nullptr; }, this);
    pthread_attr_destroy(&attributes);
    if (error) throw std::bad_alloc();
  }
  ~Helper() {
    set([&] { retired_ = true; });
    pthread_join(thread_, nullptr);
  }
  void wait_until_ready() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_ready_; });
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
    claim_thread_storage();
    set([&] { is_ready_ = true; });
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
  bool is_ready_ = false, retired_ = false;
  pthread_t thread_;
};

// Moving helpers between lists needs no memory.
using Team = std::list<Helper>;

struct Pool {
  std::mutex mutex;
  struct alignas(64) {
    std::mutex mutex;
  } shards[32];
  Team idle;
  size_t busy = 0;
  size_t forks = 0;  // Changes only in a child, while that has one thread.

  void unlock() {
    for (auto& shard : shards) shard.mutex.unlock();
    mutex.unlock();
  }
};

// Never destroyed: other threads may still be encoding while the process exits.
Pool& pool = *new Pool;

// Idle helpers end before a fork, so a process that had one thread of its own has one again.
[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] {
      pool.mutex.lock();
      for (auto& shard : pool.shards) shard.mutex.lock();
      pool.idle.clear();
    },
    [] { pool.unlock(); },
    [] {
      ++pool.forks;
      pool.busy = 0;
      pool.unlock();
    });

Team borrow(size_t count) {
  Team team;
  const std::lock_guard lock(pool.mutex);
  while (team.size() < count && !pool.idle.empty()) team.splice(team.end(), pool.idle, --pool.idle.end());
  try {
    // Under a cap, helpers leave as much free as they take, which shows only when one is ready.
    while (team.size() < count && can_spare((pool.busy + team.size() + 1) * kThreadBytes)) {
      Helper& helper = team.emplace_back();
      if (!can_spare(kPlenty)) helper.wait_until_ready();
    }
  } catch (const std::bad_alloc&) {
    // The system grants no more threads, and fewer do the same work.
  }
  pool.busy += team.size();
  return team;
}

}  // namespace

std::mutex& fork_safe_mutex() { return pool.mutex; }
std::mutex& fork_safe_mutex(size_t shard) { return pool.shards[shard % std::size(pool.shards)].mutex; }

void claim_thread_storage() {
  [[maybe_unused]] const volatile int exceptions = std::uncaught_exceptions();
  try {
    const Stages none;
    const Run run(none, nullptr, **simd::available());
  } catch (const std::bad_alloc&) {
  }
}

ForkWatch::ForkWatch() : forks_(pool.forks) {}
bool ForkWatch::is_in_child() const { return forks_ != pool.forks; }

void run_on_threads(size_t helpers, const Work& work, const std::function<void()>& while_waiting) {
  const ForkWatch watch;
  auto team = std::make_unique<Team>();
  *team = borrow(helpers);
  for (Helper& helper : *team) helper.start(work);
  work(true);
  for (Helper& helper : *team) {
    while (!watch.is_in_child() && !helper.finishes_within(std::chrono::milliseconds(50))) while_waiting();
  }
  if (watch.is_in_child()) return void(team.release());  // There are no threads to join.
  const std::lock_guard lock(pool.mutex);
  pool.busy -= team->size();
  pool.idle.splice(pool.idle.end(), *team);
}

}  // namespace tokenloom
