// A small value for every code point, in two steps: blocks that hold a single value are stored once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace tokenloom {

inline constexpr char32_t kCodePoints = 0x110000;

template <typename T>
class CharTable {
 public:
  // `values[i]` holds from `starts[i]` up to the next start. Starts ascend; before the first the value is 0.
  CharTable(std::span<const uint32_t> starts, std::span<const uint32_t> values) {
    std::unordered_map<T, uint32_t> uniform_blocks;
    size_t next = 0;
    T value = 0;
    const auto advance_to = [&](char32_t code) {
      while (next < starts.size() && starts[next] <= code) value = values[next++];
      return next < starts.size() ? std::min<char32_t>(starts[next], kCodePoints) : kCodePoints;
    };
    while (blocks_.size() < kCodePoints / kBlock) {
      const char32_t first = blocks_.size() * kBlock;
      if (const size_t whole = (advance_to(first) - first) / kBlock) {
        const auto [block, is_new] = uniform_blocks.try_emplace(value, values_.size());
        if (is_new) values_.insert(values_.end(), kBlock, value);
        blocks_.insert(blocks_.end(), whole, block->second);
        continue;
      }
      blocks_.push_back(values_.size());
      for (char32_t code = first, stop; code < first + kBlock; code = stop) {
        stop = std::min<char32_t>(advance_to(code), first + kBlock);
        values_.insert(values_.end(), stop - code, value);
      }
    }
  }

  T operator[](char32_t code) const { return values_[blocks_[code / kBlock] + code % kBlock]; }
  // The values of the first 256 code points.
  const T* first_block() const { return values_.data(); }

 private:
  static constexpr char32_t kBlock = 256;
  std::vector<uint32_t> blocks_;
  std::vector<T> values_;
};

using Labels = CharTable<uint8_t>;

// What each code point of a sorted list turns into.
class CharImages {
 public:
  CharImages(std::span<const uint32_t> codes, std::vector<uint32_t> bounds, std::vector<uint32_t> images)
      : numbers_(number(codes)), bounds_(std::move(bounds)), images_(std::move(images)) {}

  // Empty for a code point that is not listed.
  std::span<const uint32_t> operator[](char32_t code) const {
    const uint32_t number = numbers_[code];
    if (!number) return {};
    return {images_.data() + bounds_[number - 1], images_.data() + bounds_[number]};
  }

 private:
  static CharTable<uint16_t> number(std::span<const uint32_t> codes) {
    std::vector<uint32_t> starts, numbers;
    for (uint32_t index = 0; index < codes.size(); ++index) {
      starts.insert(starts.end(), {codes[index], codes[index] + 1});
      numbers.insert(numbers.end(), {index + 1, 0});
    }
    return {starts, numbers};
  }

  CharTable<uint16_t> numbers_;
  std::vector<uint32_t> bounds_;
  std::vector<uint32_t> images_;
};

}  // namespace tokenloom
