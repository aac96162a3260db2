#include "base/buffer.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdlib>
#include <new>

#include "base/platform.hpp"

namespace tokenloom {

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
  const MemoryInUse used = memory_in_use();
  const auto fits = [&](size_t taken, rlim_t cap) { return taken + bytes <= cap - cap / 8; };
  return fits(used.all, all.rlim_cur) && fits(used.data, data.rlim_cur);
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
