// Threads that are kept between calls, and that do not get in the way of fork.
#pragma once

#include <functional>
#include <mutex>

namespace tokenloom {

// Guards the little state that calls share. A fork waits for it, so a child never finds it locked.
std::mutex& fork_safe_mutex();

// Runs `work` on the calling thread and on up to `helpers` others, and returns when all have finished.
// Meanwhile the calling thread runs `while_waiting` now and then. Neither may throw.
void run_on_threads(size_t helpers, const std::function<void(bool is_caller)>& work,
                    const std::function<void()>& while_waiting);

}  // namespace tokenloom
