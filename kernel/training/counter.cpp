#include "training/counter.hpp"

#include "base/thread_pool.hpp"

namespace tokenloom {

size_t Counter::number(std::string_view piece) const {
  const uint64_t wide_hash = hash_bytes(utf8::bytes(piece), piece.size());
  const uint32_t hash = wide_hash >> 32;
  Shard& shard = shards_[wide_hash % kShards];
  const std::lock_guard lock(fork_safe_mutex(wide_hash % kShards));
  const auto find = [&](uint32_t start, auto is_wanted) -> Slot& {
    for (size_t at = start;; ++at) {
      Slot& slot = shard.slots[at & (shard.slots.size() - 1)];
      if (!slot.end_index || is_wanted(slot)) return slot;
    }
  };
  if (2 * shard.bounds.size() > shard.slots.size()) {
    for (const Slot old : std::exchange(shard.slots, std::vector<Slot>(2 * shard.slots.size()))) {
      if (old.end_index) find(old.hash, [](Slot) { return false; }) = old;
    }
  }
  Slot& slot =
      find(hash, [&](Slot seen) { return seen.hash == hash && shard.piece(seen.end_index - 1) == piece; });
  if (!slot.end_index) {
    shard.bounds.push_back(shard.text.append(piece).size());
    slot = {hash, static_cast<uint32_t>(shard.bounds.size() - 1)};
  }
  return (slot.end_index - 1) * kShards + wide_hash % kShards;
}

void Counter::encode(const Job& job) const {
  const size_t id = first_id_ + number(job.piece.view());
  if (id >= kLarge) job.emit(kLarge + id / kLarge, 0, 0);
  job.emit(id % kLarge, 0, job.piece.size);
}

size_t Counter::tally(std::span<const uint32_t> ids) {
  size_t added = 0;
  for (size_t at = 0; at < ids.size(); ++at) {
    size_t id = ids[at];
    if (id >= kLarge) id = (id - kLarge) * kLarge + ids[++at];
    id < first_id_ ? ++added : ++count_of(id - first_id_);
  }
  return added;
}

std::pair<size_t, size_t> Counter::pieces_and_bytes() const {
  size_t pieces = 0, bytes = 0;
  for (const Shard& shard : shards_) pieces += shard.bounds.size() - 1, bytes += shard.text.size();
  return {pieces, bytes};
}

}  // namespace tokenloom
