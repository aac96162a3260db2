#include "base/vocabulary.hpp"

#include "json/json_reader.hpp"

namespace tokenloom {

Vocabulary Vocabulary::from_object(std::string_view json) {
  Vocabulary vocabulary;
  JsonReader reader(json);
  std::string unescaped;
  reader.entries('{', '}', "an object of tokens and their ids", [&] {
    reader.name_entry({});
    const std::string_view token = reader.string(unescaped, "a token");
    reader.name_entry(token);
    reader.expect(':', "a colon");
    vocabulary.add(reader, token, reader.integer("a whole number from 0 as the id"));
  });
  vocabulary.index_tokens();
  vocabulary.index_ids();
  vocabulary.size_ = vocabulary.entries_.size();
  return vocabulary;
}

Vocabulary Vocabulary::from_scored(std::string_view json) {
  constexpr const char* kEntry = "a token and its score, such as [\"a\", -1.5]";
  Vocabulary vocabulary;
  JsonReader reader(json);
  std::string unescaped;
  reader.entries('[', ']', "a list of tokens with their scores", [&] {
    reader.expect('[', kEntry);
    vocabulary.add(reader, reader.string(unescaped, kEntry), vocabulary.entries_.size());
    reader.expect(',', kEntry);
    vocabulary.scores_.push_back(reader.score());
    reader.expect(']', kEntry);
  });
  // Ids are positions here, so an entry that a repeat overrides still decodes and still counts.
  vocabulary.index_ids();
  vocabulary.size_ = vocabulary.entries_.size();
  vocabulary.index_tokens();
  return vocabulary;
}

void Vocabulary::add(const JsonReader& reader, std::string_view token, uint64_t id) {
  if (id >= kNoId) {
    reader.fail("the id " + std::to_string(id) + " is above the limit of " + std::to_string(kNoId - 1));
  }
  if (utf8::first_invalid(utf8::bytes(token), token.size()) != token.size())
    reader.fail("the token is not UTF-8");
  if (text_.size() + token.size() >= kAbsent) reader.fail("the tokens hold more than 4 GB");
  const Place place{static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(token.size())};
  entries_.push_back({place, static_cast<uint32_t>(id)});
  text_.append(token.data(), token.size());
  longest_ = std::max(longest_, token.size());
}

// A repeated token keeps its last id.
void Vocabulary::index_tokens() {
  slots_.fill(std::bit_ceil(entries_.size() * 3 / 2 + 2), Slot{});
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    const std::string_view token = spelling(entry->place);
    const uint64_t hash = hash_bytes(utf8::bytes(token), token.size());
    Slot& slot = slots_[probe(token, hash)];
    if (slot.id == kNoId) {
      slot = {entry->place, entry->id, static_cast<uint32_t>(hash >> 32)};
    } else {
      entry->id = kNoId;
    }
  }
  std::erase_if(entries_, [](const Entry& entry) { return entry.id == kNoId; });
}

// A shared id decodes to the last of its tokens.
void Vocabulary::index_ids() {
  uint32_t bound = 0;
  for (const Entry& entry : entries_) bound = std::max(bound, entry.id + 1);
  by_id_.resize(bound);
  for (const Entry& entry : entries_) {
    shares_ids_ = shares_ids_ || has(entry.id);
    by_id_[entry.id] = entry.place;
  }
}

}  // namespace tokenloom
