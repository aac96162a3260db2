// Stands in the model's place and gives each distinct piece a number. The engine then finds and caches pieces
// as it does tokens, on any number of threads, and counting them is a histogram of its output.
#pragma once

#include <array>

#include "models/model.hpp"

namespace tokenloom {

class Counter final : public Model {
 public:
  // Ids below `first_id` belong to added tokens.
  Counter(std::shared_ptr<const Vocabulary> empty, uint32_t first_id)
      : Model(std::move(empty)), first_id_(first_id) {}

  // Counts what the engine gave, and returns how many added tokens were among it.
  size_t tally(std::span<const uint32_t> ids);
  void add(std::string_view piece, uint64_t count) { count_of(number(piece)) += count; }

  // In an order that depends on how the threads ran.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (size_t number = 0; number < counts_.size(); ++number) {
      if (counts_[number]) visit(shards_[number % kShards].piece(number / kShards), counts_[number]);
    }
  }
  std::pair<size_t, size_t> pieces_and_bytes() const;

 private:
  static constexpr size_t kShards = 64;
  // The cache holds ids of 24 bits, so a number from here on is given as two ids.
  static constexpr uint32_t kLarge = 1 << 23;
  struct Slot {
    uint32_t hash, end_index;  // 0 while it is free.
  };
  struct alignas(64) Shard {
    std::string text;
    std::vector<size_t> bounds{0};
    std::vector<Slot> slots{16};

    std::string_view piece(size_t index) const {
      return {text.data() + bounds[index], bounds[index + 1] - bounds[index]};
    }
  };

  void encode(const Job& job) const override;
  size_t number(std::string_view piece) const;
  uint64_t& count_of(size_t number) {
    if (number >= counts_.size()) counts_.fill(number + 1 - counts_.size(), 0);
    return counts_[number];
  }

  mutable std::array<Shard, kShards> shards_;
  Buffer<uint64_t> counts_;
  uint32_t first_id_;
};

}  // namespace tokenloom
