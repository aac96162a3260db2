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

MergeTable::MergeTable(std::span<const Merge> merges, uint32_t id_bound)
    : of_small_ids_(kSmallIds * kSmallIds * sizeof(Priority)), merged_(merges.size()) {
  constexpr size_t kLookAhead = 16;
  const int wanted_bits = std::bit_width(merges.size() * 2 / 9);
  id_bits_ = std::max<int>({16, static_cast<int>(std::bit_width(id_bound)), (wanted_bits + 1) / 2});
  bucket_shift_ = std::min(2 * id_bits_ - wanted_bits, 32);
  hash_mask_ = (uint64_t{1} << 2 * id_bits_) - 1;
  pages_ = Pages(((hash_mask_ >> bucket_shift_) + 1) * sizeof(Bucket));
  for (uint32_t rank = 0; rank < merges.size(); ++rank) {
    const Merge& coming = merges[std::min<size_t>(rank + kLookAhead, merges.size() - 1)];
    __builtin_prefetch(&bucket_of(hash_of(coming.left, coming.right)));
    const uint64_t hash = hash_of(merges[rank].left, merges[rank].right);
    const Priority priority = kFirstPriority - rank * kFew;
    merged_[rank] = merges[rank].merged;
    if ((merges[rank].left | merges[rank].right) < kSmallIds)
      of_small_ids_.as<Priority>()[merges[rank].left * kSmallIds + merges[rank].right] = priority;
    auto& [tags, priorities] = bucket_of(hash);
    size_t slot = 0;
    for (const Priority other : priorities) slot += other != 0;
    if (priority_of(hash)) slot = std::ranges::find(tags, static_cast<uint32_t>(hash)) - tags;
    if (slot == std::size(tags)) {
      priorities[hash % 8] |= Bucket::kOverflowed;
      overflow_[hash] = priority;
    } else {
      tags[slot] = hash;
      priorities[slot] = priority | (priorities[slot] & Bucket::kOverflowed);
    }
  }
}

inline MergeTable::Priority MergeTable::priority_of(uint64_t hash) const {
  const auto& [tags, priorities] = bucket_of(hash);
  const Priority found = simd::value_of_tag(tags, priorities, hash) & ~Bucket::kOverflowed;
  if (!(priorities[hash % 8] & Bucket::kOverflowed) || found) [[likely]]
    return found;
  const auto entry = overflow_.find(hash);
  return entry == overflow_.end() ? 0 : entry->second;
}

uint64_t MergeTable::find(uint32_t left, uint32_t right) const {
  const Priority priority = priority_of(hash_of(left, right));
  return priority ? uint64_t{rank_at(priority)} << 32 | merged_[rank_at(priority)] : kNone;
}

// Each round makes one merge in every word that has one left. Its three loops do not branch on what they
// read, and each asks for the memory that the next will need.
void MergeTable::merge_few(uint32_t* ids, std::span<const Word> words) const {
  constexpr size_t kHalf = kFew / 2;
  struct State {
    uint64_t alive;  // A bit for each symbol that has not been absorbed.
    uint32_t* symbols;
    Priority* candidates;  // For the pair that starts at each symbol. Further left is higher in a tie.
    Priority best;
    bool is_long;
  };
  struct Question {
    uint64_t hash;
    Priority* answer;
  };
  alignas(64) Priority candidates[WordQueue::kMostWords * kFew];
  State states[WordQueue::kMostWords];
  Question questions[WordQueue::kMostWords * kFew];
  Question* asked = questions;
  const Priority* const of_small_ids = of_small_ids_.as<Priority>();
  size_t count = 0;
  for (const auto [first, size] : words) {
    uint32_t* const symbols = ids + first;
    Priority* const row = candidates + count * kFew;
    states[count++] = {UINT64_MAX >> (64 - size), symbols, row, 0, size > kHalf};
    simd::clear_32(row);
    if (size > kHalf) simd::clear_32(row + kHalf);
    for (uint32_t at = 0; at + 1 < size; ++at) {
      const uint32_t left = symbols[at], right = symbols[at + 1];
      row[at] = of_small_ids[left % kSmallIds * kSmallIds + right % kSmallIds] | (kFew - 1 - at);
      *asked = {hash_of(left, right), row + at};
      asked += (left | right) >= kSmallIds;
    }
  }
  for (const Question& question : std::span(questions, asked)) __builtin_prefetch(&bucket_of(question.hash));
  while (count) {
    for (const auto [hash, answer] : std::span(questions, asked))
      *answer = priority_of(hash) | ~(answer - candidates) % kFew;
    size_t going_on = 0;
    for (State state : std::span(states, count)) {
      state.best = simd::largest_of_32(state.candidates);
      if (state.is_long) state.best = std::max(state.best, simd::largest_of_32(state.candidates + kHalf));
      __builtin_prefetch(merged_.data() + (state.best >= kFew) * rank_at(state.best));
      states[going_on] = state;
      going_on += state.best >= kFew;
    }
    count = going_on;
    asked = questions;
    for (auto& [alive, symbols, row, best, is_long] : std::span(states, count)) {
      const uint32_t at = ~best % kFew, absorbed = at + 1 + std::countr_zero(alive >> at >> 1);
      const uint32_t merged = symbols[at] = merged_[rank_at(best)];
      symbols[absorbed] = kNoId;
      row[at] = row[absorbed] = 0;
      alive ^= uint64_t{1} << absorbed;
      // A neighbour that is not there stands in as the symbol itself, and its question is overwritten.
      const uint64_t right = alive >> at >> 1, left = alive & ((uint64_t{1} << at) - 1);
      const uint32_t next = (at + 1 + std::countr_zero(right | uint64_t{1} << 63)) % kFew;
      const uint32_t previous = std::bit_width(left | 1) - 1;
      *asked = {hash_of(merged, symbols[next]), row + at};
      __builtin_prefetch(&bucket_of(asked->hash));
      asked += right != 0;
      *asked = {hash_of(symbols[previous], merged), row + previous};
      __builtin_prefetch(&bucket_of(asked->hash));
      asked += left != 0;
    }
  }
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
