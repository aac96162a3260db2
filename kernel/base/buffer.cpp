#include "base/buffer.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <new>

namespace tokenloom {
namespace {

uintptr_t page_size() { return sysconf(_SC_PAGESIZE); }

// One fault per 2 MB instead of per 4 kB, and far fewer misses in the address cache. It is only advice.
void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  const uintptr_t lead = reinterpret_cast<uintptr_t>(block) % page_size();
  madvise(static_cast<char*>(block) - lead, bytes + lead, MADV_HUGEPAGE);
#endif
}

}  // namespace

void* reallocate(void* block, size_t bytes) {
  void* moved = std::realloc(block, bytes);
  if (!moved) throw std::bad_alloc();
  if (bytes >= 2 * kHugePage) prefer_huge_pages(moved, bytes);
  return moved;
}

void release(void* block) { std::free(block); }

bool can_spare(size_t bytes) {
  rlimit all, data;
  getrlimit(RLIMIT_AS, &all);
  getrlimit(RLIMIT_DATA, &data);
  if (all.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY) return true;
  size_t all_pages = 0, data_pages = 0;
  if (std::FILE* const file = std::fopen("/proc/self/statm", "re")) {
    [[maybe_unused]] const int found = std::fscanf(file, "%zu %*s %*s %*s %*s %zu", &all_pages, &data_pages);
    std::fclose(file);
  }
  const auto fits = [&](size_t pages, rlim_t cap) { return pages * page_size() + bytes <= cap - cap / 8; };
  return fits(all_pages, all.rlim_cur) && fits(data_pages, data.rlim_cur);
}

Pages::Pages(size_t bytes, size_t small_start) {
  const size_t alignment = bytes >= kHugePage ? kHugePage : 1;
  mapped_bytes_ = bytes + alignment + kSlack;
  mapping_ = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  aligned_ =
      static_cast<char*>(mapping_) + -(reinterpret_cast<uintptr_t>(mapping_) + small_start) % alignment;
  if (bytes >= kHugePage) prefer_huge_pages(as<char>() + small_start, bytes - small_start);
}

Pages& Pages::operator=(Pages&& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(aligned_, other.aligned_);
  std::swap(mapped_bytes_, other.mapped_bytes_);
  return *this;
}

Pages::~Pages() {
  if (mapping_) munmap(mapping_, mapped_bytes_);
}

}  // namespace tokenloom
