// Threads that are kept between calls, and that do not get in the way of fork.
#pragma once

#include <functional>
#include <mutex>

namespace tokenloom {

// Guards the little state that calls share. A fork waits for it, so a child never finds it locked.
std::mutex& fork_safe_mutex();
// The same for state that is split into shards. Some shards share a mutex, so hold one at a time,
// and take the mutex above before it, never after.
std::mutex& fork_safe_mutex(size_t shard);

// Thread-local storage is allocated at its first use, and the process aborts if that fails. This uses that of
// runs and of exceptions, at a time when memory is known to be there.
void claim_thread_storage();

// A signal's handler can fork in the middle of a call. The child then has only the calling thread, and
// whatever the helpers held is locked or half changed for good.
class ForkWatch {
 public:
  ForkWatch();
  bool is_in_child() const;

 private:
  size_t forks_;
};

// Runs `work` on the calling thread and on as many of `helpers` others as the system can spare. Returns when
// all have finished, or in a child without them. Meanwhile the calling thread runs `while_waiting` now and
// then. Neither may throw.
void run_on_threads(size_t helpers, const std::function<void(bool is_caller)>& work,
                    const std::function<void()>& while_waiting);

}  // namespace tokenloom
