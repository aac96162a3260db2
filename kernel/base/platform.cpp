#include "base/platform.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace tokenloom {
namespace {

// Read once, at import: another thread may be changing the environment later.
const bool is_portable = [] {
  const char* const value = std::getenv("TOKENLOOM_PORTABLE");
  return value && std::string_view(value) == "1";
}();

}  // namespace

size_t page_size() { return sysconf(_SC_PAGESIZE); }

void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  const size_t lead = reinterpret_cast<uintptr_t>(block) % page_size();
  if (!is_portable) madvise(static_cast<char*>(block) - lead, bytes + lead, MADV_HUGEPAGE);
#endif
}

MemoryInUse memory_in_use() {
  size_t all_pages = 0, data_pages = 0;
  if (std::FILE* const file = is_portable ? nullptr : std::fopen("/proc/self/statm", "re")) {
    [[maybe_unused]] const int found = std::fscanf(file, "%zu %*s %*s %*s %*s %zu", &all_pages, &data_pages);
    std::fclose(file);
  }
  return {all_pages * page_size(), data_pages * page_size()};
}

}  // namespace tokenloom
