#include "engine/decode_stream.hpp"

#include "base/utf8.hpp"

namespace tokenloom {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

// Appends `text` with each `old` replaced, and returns the end that more text could still make an `old` of.
// An empty `old` stands before each character, and at the end.
std::string_view replace(std::string_view text, std::string_view old, std::string_view replacement, bool ends,
                         std::string& out) {
  if (old.empty()) {
    for (size_t at = 0; at < text.size(); at += utf8::length(text[at]))
      out.append(replacement).append(text.substr(at, utf8::length(text[at])));
    if (ends) out.append(replacement);
    return {};
  }
  for (size_t found; (found = text.find(old)) != text.npos; text.remove_prefix(found + old.size()))
    out.append(text.substr(0, found)).append(replacement);
  size_t ready = ends ? text.size() : text.size() - std::min(text.size(), old.size() - 1);
  while (ready < text.size() && !old.starts_with(text.substr(ready))) ++ready;
  out.append(text.substr(0, ready));
  return text.substr(ready);
}

// The sequence that some bytes start with: how many of them are right, and how many it needs.
struct Sequence {
  size_t valid, needed;
};

Sequence first_sequence(std::string_view bytes) {
  const uint8_t lead = bytes[0];
  if (lead < 0xC2 || lead > 0xF4) return {lead < 0x80, 1};
  // The range of the second byte rules out overlong forms, surrogates and what lies past Unicode.
  uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  Sequence found{1, utf8::length(lead)};
  for (; found.valid < std::min(found.needed, bytes.size()); ++found.valid, low = 0x80, high = 0xBF) {
    if (const uint8_t byte = bytes[found.valid]; byte < low || byte > high) break;
  }
  return found;
}

}  // namespace

DecodePipeline::DecodePipeline(const DecodeChain& chain) : chain_(chain), states_(chain.steps.size()) {
  for (size_t at = 0; at < states_.size(); ++at) {
    if (const auto& filter = chain.steps[at].filter) states_[at].filter.reset(filter->copy().release());
  }
}

void DecodePipeline::push(uint32_t id) {
  if (const auto added = chain_.added.find(id); added != chain_.added.end()) {
    if (added->second) pass(0, {added->second->token, true, !added->second->in_vocabulary});
  } else if (chain_.vocabulary.has(id)) {
    pass(0, {chain_.vocabulary.token(id), true, false});
  }
}

void DecodePipeline::finish() {
  for (size_t at = 0; at < states_.size(); ++at) {
    const DecodeStep::Kind kind = chain_.steps[at].kind;
    if (kind == DecodeStep::kEndWords) end_waiting_word(at, "");
    if (kind == DecodeStep::kByteFallback) end_byte_run(at);
    if (kind == DecodeStep::kByteLevel || kind == DecodeStep::kFuse) pass_bytes(at, "", true);
  }
}

void DecodePipeline::pass(size_t at, Part part) {
  if (at == states_.size()) return void(text.append(part.text));
  const DecodeStep& step = chain_.steps[at];
  State& state = states_[at];
  switch (step.kind) {
    case DecodeStep::kSubstitute:
      return substitute(at, part);
    case DecodeStep::kSeparate:
      return separate(at, part);
    case DecodeStep::kEndWords:
      return end_words(at, part);
    case DecodeStep::kStrip:
      return strip(at, part);
    case DecodeStep::kByteFallback:
      return byte_fallback(at, part);
    case DecodeStep::kByteLevel:
      return byte_level(at, part);
    case DecodeStep::kDropRepeats:
      if (!part.ends) return void(state.held.append(part.text));
      part.text = after_held(state, part.text);
      if (std::exchange(state.waiting, true) && part.text == state.kept) return;
      state.kept = part.text;
      break;
    case DecodeStep::kDropEmpty:
      if (part.text.empty() && !state.in_token) return;
      state.in_token = !part.ends;
      break;
    case DecodeStep::kDropMarker:
      if (state.past_first || part.text.empty()) break;
      if (part.text.starts_with(step.old)) part.text.remove_prefix(step.old.size());
      state.past_first = !step.flag || !part.text.empty();
      break;
    case DecodeStep::kFuse:
      part.ends = false;
      break;
    case DecodeStep::kFilter: {
      std::optional<std::string> ready = state.filter->push(part.text, part.ends);
      if (!ready) return;
      part.text = state.output = std::move(*ready);
    }
  }
  pass(at + 1, part);
}

// All that has not been handed on of the token at hand. The step then holds nothing.
std::string_view DecodePipeline::after_held(State& state, std::string_view text) {
  if (state.held.empty()) return text;
  state.input.swap(state.held);
  state.held.clear();
  return state.input.append(text);
}

void DecodePipeline::substitute(size_t at, Part part) {
  const DecodeStep& step = chain_.steps[at];
  State& state = states_[at];
  const std::string& replacement = state.past_first ? step.replacement : step.in_first;
  state.past_first |= part.ends;
  part.text = after_held(state, part.text);
  if (step.old.empty() ||
      part.text.find(part.ends ? step.old : std::string_view(step.old).substr(0, 1)) != part.text.npos) {
    state.output.clear();
    state.held.append(replace(part.text, step.old, replacement, part.ends, state.output));
    part.text = state.output;
  }
  pass(at + 1, part);
}

void DecodePipeline::separate(size_t at, Part part) {
  const DecodeStep& step = chain_.steps[at];
  State& state = states_[at];
  if (state.past_first && !state.in_token) {
    part.text = after_held(state, part.text);
    if (!part.ends && !step.old.empty() && step.old.starts_with(part.text))
      return void(state.held = part.text);
    const bool is_glued = step.flag && part.text.starts_with(step.old);
    part.text = is_glued ? part.text.substr(step.old.size()) : state.output.assign(1, ' ').append(part.text);
  }
  state.past_first |= part.ends;
  state.in_token = !part.ends;
  pass(at + 1, part);
}

// A token is kept from its first suffix on, until we know whether it is the last.
void DecodePipeline::end_words(size_t at, Part part) {
  State& state = states_[at];
  end_waiting_word(at, " ");
  if (!part.ends) return void(state.held.append(part.text));
  const std::string_view token = after_held(state, part.text);
  const size_t cut = token.find(chain_.steps[at].old);
  if ((state.waiting = cut != token.npos)) state.kept = token.substr(cut);
  state.verbatim = part.verbatim;
  pass(at + 1, {token.substr(0, cut), !state.waiting, part.verbatim});
}

void DecodePipeline::end_waiting_word(size_t at, std::string_view replacement) {
  State& state = states_[at];
  if (!std::exchange(state.waiting, false)) return;
  state.output.clear();
  replace(state.kept, chain_.steps[at].old, replacement, true, state.output);
  pass(at + 1, {state.output, true, state.verbatim});
}

void DecodePipeline::strip(size_t at, Part part) {
  const DecodeStep& step = chain_.steps[at];
  State& state = states_[at];
  for (; !state.in_token && state.stripped < step.start && part.text.starts_with(step.old); ++state.stripped)
    part.text.remove_prefix(step.old.size());
  state.in_token |= !part.text.empty();
  if (step.stop) {
    // The last copies of the character wait to see whether the token ends with them.
    size_t run = 0;
    for (; part.text.ends_with(step.old); ++run) part.text.remove_suffix(step.old.size());
    state.output.clear();
    for (; !part.text.empty() && state.trailing; --state.trailing) state.output.append(step.old);
    state.output.append(part.text);
    for (state.trailing += run; state.trailing > step.stop; --state.trailing) state.output.append(step.old);
    part.text = state.output;
  }
  if (part.ends) state.stripped = state.trailing = state.in_token = false;
  pass(at + 1, part);
}

// A run of byte tokens becomes one token.
void DecodePipeline::byte_fallback(size_t at, Part part) {
  State& state = states_[at];
  if (!state.in_token) {
    part.text = after_held(state, part.text);
    if (!part.ends && part.text.size() <= 6 && std::string_view("<0x").starts_with(part.text.substr(0, 3)))
      return void(state.held = part.text);
    if (const int value = fallback_byte(part.text); value >= 0) {
      const char byte = static_cast<char>(value);
      state.waiting = true;
      return pass_bytes(at, {&byte, 1}, false);
    }
    end_byte_run(at);
  }
  state.in_token = !part.ends;
  pass(at + 1, part);
}

void DecodePipeline::end_byte_run(size_t at) {
  if (std::exchange(states_[at].waiting, false)) pass_bytes(at, "", true);
}

// A token is mapped only if all of it can be, so none of it is final before its end.
void DecodePipeline::byte_level(size_t at, Part part) {
  State& state = states_[at];
  const auto pass_on = [&](std::string_view symbols, bool verbatim) {
    pass_bytes(at, !verbatim && map_bytes(symbols, state.input) ? state.input : symbols, false);
  };
  if (part.ends && state.part_ends.empty()) return pass_on(part.text, part.verbatim);
  state.part_ends.emplace_back(state.held.append(part.text).size(), part.verbatim);
  if (!part.ends) return;
  const bool is_mappable = map_bytes(state.held, state.input);
  size_t start = 0;
  for (const auto& [end, verbatim] : state.part_ends) {
    pass_on(std::string_view(state.held).substr(start, end - start), verbatim || !is_mappable);
    start = end;
  }
  state.part_ends.clear();
  state.held.clear();
}

// Hands bytes on as a part of one token. It keeps an unfinished character, and replaces what is not UTF-8.
void DecodePipeline::pass_bytes(size_t at, std::string_view bytes, bool ends) {
  State& state = states_[at];
  if (state.kept.empty() && std::ranges::all_of(bytes, [](uint8_t byte) { return byte < 0x80; }))
    return pass(at + 1, {bytes, ends, false});
  state.output.clear();
  for (bytes = state.kept.append(bytes); !bytes.empty();) {
    const auto [valid, needed] = first_sequence(bytes);
    if (valid < needed && valid == bytes.size() && !ends) break;
    state.output.append(valid == needed ? bytes.substr(0, valid) : kReplacement);
    bytes.remove_prefix(valid < needed && (!valid || chain_.steps[at].flag) ? 1 : valid);
  }
  state.kept.erase(0, state.kept.size() - bytes.size());
  pass(at + 1, {state.output, ends, false});
}

DecodeStream::DecodeStream(const DecodeChain& chain, std::span<const uint32_t> prompt,
                           std::vector<std::string> stops, bool keeps_stop)
    : pipeline_(chain), stops_(std::move(stops)), keeps_stop_(keeps_stop) {
  for (const std::string& stop : stops_) starts_stop_.set(static_cast<uint8_t>(stop[0]));
  for (const uint32_t id : prompt) {
    pipeline_.push(id);
    pipeline_.text.clear();
  }
  if (!prompt.empty()) known_ = unfinished_text();
}

std::string_view DecodeStream::step(std::span<const uint32_t> ids) {
  position_ += ids.size();
  if (stop_index_) return {};
  pipeline_.text.clear();
  for (const uint32_t id : ids) pipeline_.push(id);
  return until_stop(without_known(pipeline_.text), false);
}

std::string_view DecodeStream::flush() {
  if (stop_index_) return {};
  pipeline_.text.clear();
  pipeline_.text = unfinished_text();
  const std::string_view text = without_known(pipeline_.text);
  known_ = pipeline_.text;
  return until_stop(text, true);
}

std::string DecodeStream::unfinished_text() const {
  DecodePipeline copy = pipeline_;
  copy.finish();
  return std::move(copy.text);
}

std::string_view DecodeStream::without_known(std::string_view text) {
  if (known_.empty()) return text;
  size_t shared = std::ranges::mismatch(text, known_).in1 - text.begin();
  // Where the two differ, later ids have changed the known text, as when they complete a character.
  known_.erase(0, shared == text.size() ? shared : known_.size());
  while (shared < text.size() && utf8::is_continuation(text[shared])) --shared;
  return text.substr(shared);
}

// The stop string that is complete first wins, so the result does not depend on where tokens end.
std::string_view DecodeStream::until_stop(std::string_view text, bool ends) {
  const size_t earlier = maybe_stop_;
  const auto may_start = [&](uint8_t byte) { return starts_stop_[byte]; };
  if (!earlier && std::ranges::none_of(text, may_start)) return text;
  text = recent_.erase(0, recent_.size() - earlier).append(text);
  size_t ready = text.size(), stop_end = text.npos;
  for (size_t at = 0; at < std::min(text.size(), stop_end); ++at) {
    const std::string_view rest = text.substr(at);
    for (size_t index = 0; may_start(rest[0]) && index < stops_.size(); ++index) {
      const std::string& stop = stops_[index];
      if (at + stop.size() < stop_end && rest.starts_with(stop)) {
        stop_end = at + stop.size();
        stop_index_ = index;
      } else if (at < ready && !ends && stop.starts_with(rest)) {
        ready = at;
      }
    }
  }
  maybe_stop_ = text.size() - ready;
  if (keeps_stop_) return text.substr(0, stop_end).substr(earlier);
  return text.substr(0, stop_index_ ? stop_end - stops_[*stop_index_].size() : ready);
}

}  // namespace tokenloom
