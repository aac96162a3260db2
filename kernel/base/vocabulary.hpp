// A model's tokens, interned: token to id and id to token.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.hpp"
#include "base/ids.hpp"
#include "base/utf8.hpp"

namespace tokenloom {

class JsonReader;

class Vocabulary {
 public:
  static Vocabulary from_object(std::string_view json);  // {"token": id, ...}
  static Vocabulary from_scored(std::string_view json);  // [["token", score], ...]

  uint32_t find(std::string_view token) const {
    const Slot& slot = slots_[probe(token, hash_bytes(utf8::bytes(token), token.size()))];
    return slot.id;
  }
  bool has(uint32_t id) const { return id < by_id_.size() && by_id_[id].start != kAbsent; }
  // Needs `has(id)`. kSlack bytes can be read past its end.
  std::string_view token(uint32_t id) const { return spelling(by_id_[id]); }
  double score(uint32_t id) const { return scores_[id]; }
  void prefetch_score(uint32_t id) const { __builtin_prefetch(&scores_[id]); }
  std::span<double> scores() { return scores_; }

  size_t size() const { return size_; }
  uint32_t id_bound() const { return by_id_.size(); }
  size_t longest() const { return longest_; }
  bool shares_ids() const { return shares_ids_; }

  // Each distinct token, in the order of the file, with the id that it encodes to.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (const Entry& entry : entries_) visit(spelling(entry.place), entry.id);
  }

 private:
  static constexpr uint32_t kAbsent = UINT32_MAX;
  struct Place {
    uint32_t start = kAbsent;
    uint32_t size = 0;
  };
  struct Entry {
    Place place;
    uint32_t id;
  };
  struct Slot {
    Place place;
    uint32_t id = kNoId;
    uint32_t check = 0;
  };

  std::string_view spelling(Place place) const { return {text_.data() + place.start, place.size}; }
  size_t probe(std::string_view token, uint64_t hash) const {
    for (size_t index = hash;; ++index) {
      const Slot& slot = slots_[index &= slots_.size() - 1];
      if (slot.id == kNoId || (slot.check == hash >> 32 && spelling(slot.place) == token)) return index;
    }
  }
  void add(const JsonReader& reader, std::string_view token, uint64_t id);
  void index_tokens();
  void index_ids();

  Buffer<char> text_;
  std::vector<Entry> entries_;
  Buffer<Slot> slots_;
  std::vector<Place> by_id_;
  std::vector<double> scores_;
  size_t size_ = 0;
  size_t longest_ = 0;
  bool shares_ids_ = false;
};

}  // namespace tokenloom
