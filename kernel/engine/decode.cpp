#include "engine/decode.hpp"

#include <array>
#include <charconv>

#include "base/utf8.hpp"

namespace tokenloom {
namespace {

constexpr uint8_t kAnywhere = kMiddle | kFirst | kLast | kOnly;

// Printable Latin-1 stands for itself; the other 68 bytes take the code points from U+0100 on, in order.
constexpr auto kByteOfSymbol = [] {
  std::array<int16_t, 0x100 + 68> bytes{};
  for (int byte = 0, next = 0x100; byte < 0x100; ++byte) {
    const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = -1;
    bytes[printable ? byte : next++] = byte;
  }
  return bytes;
}();

bool replace(const std::string& token, const SpellingRule& rule, std::string& replaced) {
  size_t done = 0;
  replaced.clear();
  for (size_t found; (found = token.find(rule.old, done)) != token.npos; done = found + rule.old.size()) {
    replaced.append(token, done, found - done).append(rule.replacement);
  }
  if (done) replaced.append(token, done);
  return done;
}

}  // namespace

bool map_bytes(std::string_view token, std::string& mapped) {
  mapped.clear();
  for (size_t at = 0; at < token.size();) {
    const utf8::Char symbol = utf8::decode(utf8::bytes(token) + at);
    if (symbol.code >= kByteOfSymbol.size() || kByteOfSymbol[symbol.code] < 0) return false;
    mapped.push_back(static_cast<char>(kByteOfSymbol[symbol.code]));
    at += symbol.length;
  }
  return true;
}

int fallback_byte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || token[5] != '>') return -1;
  uint8_t byte = 0;
  const char* const end = token.data() + 5;
  return std::from_chars(token.data() + 3 + (token[3] == '+'), end, byte, 16).ptr == end ? byte : -1;
}

DecodeTable::DecodeTable(const Vocabulary& vocabulary, std::vector<SpellingRule> rules,
                         std::unordered_map<uint32_t, AddedText> added,
                         std::unordered_set<std::string> special)
    : vocabulary_(vocabulary),
      rules_(std::move(rules)),
      added_(std::move(added)),
      special_(std::move(special)),
      bound_(vocabulary.id_bound()) {
  for (const auto& entry : added_) bound_ = std::max(bound_, entry.first + uint64_t{1});
  for (const SpellingRule& rule : rules_) places_matter_ |= rule.places != kAnywhere;
  entries_ = Pages((bound_ + 1) * sizeof(Entry));
}

std::string_view DecodeTable::spelling(uint32_t id) {
  if (!find_token(id) || !spell(kMiddle)) token_.clear();
  return token_;
}

bool DecodeTable::append_unusual(uint64_t id, bool skip_special, Buffer<char>& out) {
  if (id >= bound_) return id <= UINT32_MAX;
  const Entry& entry = entry_of(id);
  if (entry.size_or_state == kDeclined) return false;
  if (entry.size_or_state < kLong) {
    out.append(entry.bytes, entry.size_or_state - 1);
  } else if (entry.size_or_state == kLong || !skip_special) {
    out.append(spilled_.at(id));
  }
  return true;
}

bool DecodeTable::append(uint64_t id, TokenPlace place, Buffer<char>& out) {
  if (!find_token(id) || !spell(place)) return false;
  out.append(token_);
  return true;
}

bool DecodeTable::is_left_out(uint64_t id, bool skip_special) {
  if (id < bound_ && entry_of(id).size_or_state > 1 && entry_of(id).size_or_state <= kLong) return false;
  return id <= UINT32_MAX && (!find_token(id) || (skip_special && special_.contains(token_)));
}

DecodeTable::Entry& DecodeTable::entry_of(uint32_t id) {
  Entry& entry = entries_.as<Entry>()[id];
  if (entry.size_or_state != kUnseen) return entry;
  const bool assigned = find_token(id);
  const bool special = assigned && special_.contains(token_);
  if (!assigned) {
    entry.size_or_state = 1;
  } else if (!spell(kMiddle)) {
    entry.size_or_state = kDeclined;
  } else if (special || token_.size() > sizeof entry.bytes) {
    spilled_[id] = token_;
    entry.size_or_state = special ? kSpecial : kLong;
  } else {
    entry.size_or_state = token_.copy(entry.bytes, token_.size()) + 1;
  }
  return entry;
}

bool DecodeTable::find_token(uint64_t id) {
  if (id >= bound_) return false;
  const auto added = added_.find(id);
  if (added == added_.end() && !vocabulary_.has(id)) return false;
  token_ = added == added_.end() ? vocabulary_.token(id) : added->second.token;
  verbatim_ = added != added_.end() && !added->second.in_vocabulary;
  return true;
}

bool DecodeTable::spell(TokenPlace place) {
  for (const SpellingRule& rule : rules_) {
    if (!(rule.places & place)) continue;
    switch (rule.action) {
      case SpellingRule::kReplace:
        if (replace(token_, rule, scratch_)) token_.swap(scratch_);
        break;
      case SpellingRule::kUnglueOrPrepend:
        if (token_.starts_with(rule.old)) {
          token_.erase(0, rule.old.size());
          break;
        }
        [[fallthrough]];
      case SpellingRule::kPrepend:
        token_.insert(0, rule.replacement);
        break;
      case SpellingRule::kReadByte:
        // An empty token ends a run of bytes, and the output would not show where.
        if (token_.empty() && place == kMiddle) return false;
        if (const int byte = fallback_byte(token_); byte >= 0) token_.assign(1, static_cast<char>(byte));
        break;
      case SpellingRule::kDeclineByte:
        if (fallback_byte(token_) >= 0) return false;
        break;
      case SpellingRule::kMapBytes:
        if (!verbatim_ && map_bytes(token_, scratch_)) token_.swap(scratch_);
        break;
    }
  }
  return true;
}

}  // namespace tokenloom
