// Arrays for hot loops: never zeroed, and with slack at the end so that loads and stores can be of fixed
// size.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

namespace tokenloom {

// Bytes that may be read or written past the capacity of any Buffer.
inline constexpr size_t kSlack = 128;

inline constexpr size_t kHugePage = size_t{2} << 20;

void* reallocate(void* block, size_t bytes);
void release(void* block);

// For memory that only saves time: whether `bytes` more leave an eighth of a cap (`ulimit -v` or `-d`) free
// for what the process cannot do without.
bool can_spare(size_t bytes);

template <typename T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() { release(data_); }

  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  size_t size() const { return size_; }
  size_t capacity_bytes() const { return capacity_ * sizeof(T); }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t index) const { return data_[index]; }
  std::span<const T> view() const { return {data_, size_}; }

  // Where `count` more items can be written. They become part of the array through `commit`.
  T* room(size_t count) {
    if (size_ + count >= capacity_) [[unlikely]]
      reserve(std::max(size_ + count + 1, 2 * capacity_));
    return end();
  }
  void commit(const T* new_end) { size_ = new_end - data_; }
  void clear() { size_ = 0; }
  void truncate(size_t size) { size_ = std::min(size, size_); }

  // Forgets the content and holds `count` items of no particular value.
  T* reset(size_t count) {
    clear();
    room(count);
    size_ = count;
    return data_;
  }
  void push(T item) {
    *room(1) = item;
    ++size_;
  }
  void append(const T* items, size_t count) {
    T* target = room(count);
    if (count) std::memcpy(target, items, count * sizeof(T));
    size_ += count;
  }
  void append(std::span<const T> items) { append(items.data(), items.size()); }
  void fill(size_t count, T item) {
    std::fill_n(room(count), count, item);
    size_ += count;
  }
  void shrink() { reserve(size_ + 1); }

 private:
  void reserve(size_t capacity) {
    data_ = static_cast<T*>(reallocate(data_, capacity * sizeof(T) + kSlack));
    capacity_ = capacity;
  }
  void swap(Buffer& other) {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Zeroed memory for tables that are read at random. It costs nothing until it is touched.
class Pages {
 public:
  Pages() = default;
  // The first `small_start` bytes do not go on huge pages.
  explicit Pages(size_t bytes, size_t small_start = 0);
  Pages& operator=(Pages&& other) noexcept;
  ~Pages();

  template <typename T>
  T* as() const {
    return static_cast<T*>(aligned_);
  }

 private:
  void* mapping_ = nullptr;
  void* aligned_ = nullptr;
  size_t mapped_bytes_ = 0;
};

template <typename T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

}  // namespace tokenloom
