// What the kernel asks of Linux beyond POSIX. Elsewhere, and with TOKENLOOM_PORTABLE=1, it does without.
#pragma once

#include <cstddef>

namespace tokenloom {

size_t page_size();

// One fault per 2 MB instead of per 4 kB, and far fewer misses in the address cache. It is only advice.
void prefer_huge_pages(void* block, size_t bytes);

// In bytes, as `ulimit -v` and `ulimit -d` count them. Zeros where the system does not say.
struct MemoryInUse {
  size_t all = 0, data = 0;
};
MemoryInUse memory_in_use();

}  // namespace tokenloom
