// Ids to bytes, for decoders that treat each token on its own.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/buffer.hpp"
#include "base/vocabulary.hpp"

namespace tokenloom {

// The bytes that symbols of the byte-level alphabet stand for. False if the token has another character.
bool map_bytes(std::string_view token, std::string& mapped);
// The byte that a token such as <0x0A> stands for, or -1.
int fallback_byte(std::string_view token);

// A token's place in a sequence.
enum TokenPlace : uint8_t { kMiddle = 1, kFirst = 2, kLast = 4, kOnly = 8 };

// One rewrite of a token. The rules that cover its place run in order.
struct SpellingRule {
  enum Action {
    kReplace,          // Each `old`, which is not empty, becomes `replacement`.
    kPrepend,          // `replacement` goes in front.
    kUnglueOrPrepend,  // The same, except that a token that starts with `old` loses that instead.
    kReadByte,         // `<0xHH>` becomes that byte.
    kDeclineByte,      // `<0xHH>` is left to the general path.
    kMapBytes,         // The byte-level alphabet becomes bytes.
  };
  Action action;
  uint8_t places;
  std::string old;
  std::string replacement;
};

struct AddedText {
  std::string token;
  bool in_vocabulary;
};

// An id is spelled when it is first met, so a new table costs nothing. That makes `decode` a writer: callers
// take turns.
class DecodeTable {
 public:
  DecodeTable(const Vocabulary& vocabulary, std::vector<SpellingRule> rules,
              std::unordered_map<uint32_t, AddedText> added, std::unordered_set<std::string> special);

  // Appends the bytes of `id_at(0)` to `id_at(count - 1)`, each a uint64_t. Gives false, and leaves `out` of
  // no use, if one is above 32 bits or the rules decline it.
  template <typename IdAt>
  bool decode(size_t count, IdAt id_at, bool skip_special, Buffer<char>& out) {
    size_t begin = 0, end = count;
    if (!places_matter_) return copy(begin, end, id_at, skip_special, out);
    while (begin < end && is_left_out(id_at(begin), skip_special)) ++begin;
    while (begin < end && is_left_out(id_at(end - 1), skip_special)) --end;
    if (end - begin < 2) return begin == end || append(id_at(begin), kOnly, out);
    return append(id_at(begin), kFirst, out) && copy(begin + 1, end - 1, id_at, skip_special, out) &&
           append(id_at(end - 1), kLast, out);
  }

  uint64_t id_bound() const { return bound_; }
  // The bytes of a token in the middle of a sequence, until the next call.
  std::string_view spelling(uint32_t id);

 private:
  // A token in the middle of a sequence. One fixed-size copy moves any that fits; the next overwrites the
  // excess.
  struct Entry {
    char bytes[15];
    uint8_t size_or_state;  // The size plus one, or a State.
  };
  enum State : uint8_t { kUnseen = 0, kLong = 0x80, kSpecial, kDeclined };
  static constexpr size_t kBlock = 1024;

  template <typename IdAt>
  bool copy(size_t at, size_t end, IdAt id_at, bool skip_special, Buffer<char>& out) {
    const Entry* const entries = entries_.as<Entry>();
    const uint64_t bound = bound_;
    while (at < end) {
      const size_t block_end = std::min(end, at + kBlock);
      char* cursor = out.room((block_end - at) * sizeof(Entry));
      for (; at < block_end; ++at) {
        // The entry at the bound stays unseen, which sends ids past it down the slow branch.
        const Entry& entry = entries[std::min<uint64_t>(id_at(at), bound)];
        const size_t size = entry.size_or_state - size_t{1};
        if (size > sizeof entry.bytes) [[unlikely]]
          break;
        store(cursor, entry);
        cursor += size;
      }
      out.commit(cursor);
      if (at < block_end && !append_unusual(id_at(at++), skip_special, out)) return false;
    }
    return true;
  }

  bool append_unusual(uint64_t id, bool skip_special, Buffer<char>& out);
  bool append(uint64_t id, TokenPlace place, Buffer<char>& out);
  bool is_left_out(uint64_t id, bool skip_special);
  Entry& entry_of(uint32_t id);
  bool find_token(uint64_t id);
  bool spell(TokenPlace place);

  const Vocabulary& vocabulary_;
  std::vector<SpellingRule> rules_;
  std::unordered_map<uint32_t, AddedText> added_;
  std::unordered_set<std::string> special_;
  bool places_matter_ = false;
  uint64_t bound_;
  Pages entries_;
  std::unordered_map<uint32_t, std::string> spilled_;  // The bytes of long and special tokens.

  // The token at hand: `find_token` sets it and `spell` rewrites it.
  std::string token_, scratch_;
  bool verbatim_ = false;
};

}  // namespace tokenloom
