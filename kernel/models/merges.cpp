#include "models/merges.hpp"

#include <queue>

#include "json/json_reader.hpp"
#include "simd/lanes.hpp"

namespace tokenloom {
namespace {

// Pending merges in order of rank and position. A long piece has the same merge pending in thousands of
// places, found from left to right, so they are kept as ascending runs and only the runs are in a heap.
class MergeQueue {
 public:
  struct Pending {
    uint64_t merge;
    uint32_t position;
  };

  bool empty() const { return heads_.empty(); }

  void push(Pending pending) {
    if (pending.merge == MergeTable::kNone) return;
    uint32_t& newest = newest_run_[MergeTable::rank_of(pending.merge) % newest_run_.size()];
    if (newest < runs_.size() && runs_[newest].merge == pending.merge &&
        runs_[newest].last < pending.position) {
      return runs_[newest].rest.push(runs_[newest].last = pending.position);
    }
    if (idle_.empty()) {
      idle_.push_back(runs_.size());
      runs_.emplace_back();
    }
    newest = idle_.back();
    idle_.pop_back();
    runs_[newest].merge = pending.merge;
    runs_[newest].last = pending.position;
    heads_.push({order(pending), newest});
  }

  Pending pop() {
    const auto [head, number] = heads_.top();
    heads_.pop();
    PendingRun& run = runs_[number];
    const Pending first{run.merge, static_cast<uint32_t>(head)};
    if (run.taken < run.rest.size()) {
      heads_.push({order({run.merge, run.rest[run.taken++]}), number});
    } else {
      run = {};
      idle_.push_back(number);
    }
    return first;
  }

 private:
  struct PendingRun {
    uint64_t merge = MergeTable::kNone;
    uint32_t last = 0;
    uint32_t taken = 0;
    Buffer<uint32_t> rest;
  };
  using Head = std::pair<uint64_t, uint32_t>;
  static uint64_t order(Pending pending) {
    return uint64_t{MergeTable::rank_of(pending.merge)} << 32 | pending.position;
  }

  std::vector<PendingRun> runs_;
  std::vector<uint32_t> idle_;
  std::array<uint32_t, 2048> newest_run_{};
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
};

float random_fraction(uint64_t& state) {
  state += 0x9E3779B97F4A7C15;
  return (mix(mix(state, state >> 32), state) >> 40) * 0x1p-24f;
}

}  // namespace

std::vector<Merge> read_merges(std::string_view json, const Vocabulary& vocabulary, size_t prefix_size) {
  constexpr const char* kMerge = "two tokens, as [\"a\", \"b\"] or \"a b\"";
  std::vector<Merge> merges;
  JsonReader reader(json);
  std::string left_text, right_text, joined;
  const auto id_of = [&](std::string_view token, const char* role) {
    const uint32_t id = vocabulary.find(token);
    if (id == kNoId) reader.fail(std::string(role) + " " + quoted(token) + " is not in the vocabulary");
    return id;
  };
  reader.entries('[', ']', "a list of merges", [&] {
    std::string_view left, right;
    if (reader.take('[')) {
      left = reader.string(left_text, kMerge);
      reader.expect(',', kMerge);
      right = reader.string(right_text, kMerge);
      reader.expect(']', kMerge);
    } else {
      const std::string_view line = reader.string(left_text, kMerge);
      if (line.starts_with("#version")) return;
      if (std::ranges::count(line, ' ') != 1)
        reader.fail_expecting("two tokens with exactly one space between them");
      left = line.substr(0, line.find(' '));
      right = line.substr(left.size() + 1);
    }
    Merge merge{id_of(left, "the merge's first token"), id_of(right, "the merge's second token"), 0};
    if (right.size() < prefix_size)
      reader.fail("the second token " + quoted(right) + " lacks the subword prefix");
    merge.merged = id_of(joined.assign(left).append(right.substr(prefix_size)), "the merge's result");
    if (merges.size() == MergeTable::kMostMerges)
      reader.fail("there are more merges than the limit of " + std::to_string(MergeTable::kMostMerges));
    merges.push_back(merge);
  });
  return merges;
}

MergeTable::MergeTable(std::span<const Merge> merges, uint32_t id_bound) {
  using simd::PairTable, simd::Priority;
  using Bucket = PairTable::Bucket;
  constexpr size_t kLookAhead = 16, kSmall = PairTable::kSmallIds;
  const int wanted_bits = std::bit_width(merges.size() * 2 / 9);
  const int id_bits = std::max<int>({16, static_cast<int>(std::bit_width(id_bound)), (wanted_bits + 1) / 2});
  table_.tag_shift = 64 - 2 * id_bits;
  table_.bucket_shift = 64 - std::max({1, wanted_bits, 2 * id_bits - 32});
  table_.right_factor = 0x9E3779B97F4A7C15 << table_.tag_shift;
  table_.left_factor = table_.right_factor << id_bits;
  const size_t bucket_count = (UINT64_MAX >> table_.bucket_shift) + 1;
  pages_ = Pages(bucket_count * sizeof(Bucket) + (kSmall * kSmall + merges.size()) * sizeof(uint32_t));
  table_.buckets = pages_.as<Bucket>();
  table_.of_small_ids = reinterpret_cast<Priority*>(table_.buckets + bucket_count);
  table_.merged = table_.of_small_ids + kSmall * kSmall;
  std::vector<PairTable::Overflowed> left_over;
  for (uint32_t rank = 0; rank < merges.size(); ++rank) {
    const Merge& coming = merges[std::min<size_t>(rank + kLookAhead, merges.size() - 1)];
    __builtin_prefetch(&table_.bucket_of(table_.hash_of(coming.left, coming.right)));
    const auto [left, right, merged] = merges[rank];
    const uint64_t hash = table_.hash_of(left, right);
    const uint32_t tag = table_.tag_of(hash);
    const Priority priority = PairTable::kFirstPriority - rank * kFew;
    table_.merged[rank] = merged;
    if ((left | right) < kSmall) table_.of_small_ids[left * kSmall + right] = priority;
    auto& [tags, priorities] = table_.bucket_of(hash);
    size_t slot = 0;
    for (const Priority other : priorities) slot += other != 0;
    if (simd::value_of_tag(tags, priorities, tag)) slot = std::ranges::find(tags, tag) - tags;
    if (slot == std::size(tags)) {
      priorities[tag % 8] |= Bucket::kOverflowed;
      left_over.push_back({hash, priority});
    } else {
      tags[slot] = tag;
      priorities[slot] = priority | (priorities[slot] & Bucket::kOverflowed);
    }
  }
  overflow_.resize(std::bit_ceil(2 * left_over.size() + 1));
  table_.overflow = overflow_.data();
  table_.overflow_mask = overflow_.size() - 1;
  for (const auto entry : left_over) table_.overflowed(entry.hash) = entry;
}

uint64_t MergeTable::find(uint32_t left, uint32_t right) const {
  const simd::Priority priority = table_.priority_of<simd::value_of_tag>(table_.hash_of(left, right));
  const uint32_t rank = table_.rank_at(priority);
  return priority ? uint64_t{rank} << 32 | table_.merged[rank] : kNone;
}

void MergeTable::merge_many(std::span<uint32_t> symbols, float dropout, Run& run) const {
  const uint32_t count = symbols.size();
  // A token that spans several symbols has, in the slot of its first, where it ends; in that of its last,
  // where it starts. One that spans a single symbol points to itself, which is both.
  Buffer<uint32_t> other_end;
  other_end.reset(count);
  MergeQueue queue;
  for (uint32_t at = 0; at < count; ++at) {
    other_end[at] = at;
    if (at + 1 < count) queue.push({find(symbols[at], symbols[at + 1]), at});
    run.tick();
  }
  std::vector<MergeQueue::Pending> skipped;
  while (!queue.empty()) {
    run.tick();
    const auto [merge, at] = queue.pop();
    if (dropout > 0 && random_fraction(run.random_state) < dropout) {
      skipped.push_back({merge, at});
      continue;
    }
    for (; !skipped.empty(); skipped.pop_back()) queue.push(skipped.back());
    const uint32_t absorbed = other_end[at] + 1;
    if (symbols[at] == kNoId || absorbed == count) continue;
    if (id_of(find(symbols[at], symbols[absorbed])) != id_of(merge)) continue;
    const uint32_t last = other_end[absorbed];
    symbols[at] = id_of(merge);
    symbols[absorbed] = kNoId;
    other_end[at] = last;
    other_end[last] = at;
    if (at) queue.push({find(symbols[other_end[at - 1]], symbols[at]), other_end[at - 1]});
    if (last + 1 < count) queue.push({find(symbols[at], symbols[last + 1]), at});
  }
}

}  // namespace tokenloom
