// The offsets of rows as one array.
#include "engine/offsets.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "bindings/stretches.hpp"
#include "bindings/texts.hpp"

namespace tokenloom {
namespace {

using namespace nb::literals;
using SharedStage = std::shared_ptr<const Stage>;
using SharedLabels = std::shared_ptr<const Labels>;

void construct(
    TokenLengths* self, const Vocabulary& vocabulary,
    const std::vector<std::tuple<SharedStage, std::optional<SharedStage>, std::optional<SharedLabels>>>&
        normalizers,
    Stages with_prefix, SharedLabels joining, SharedLabels white_space, bool drops_white_space,
    bool prefixes_each_segment, bool prefixes_each_word, std::optional<size_t> collapses_after,
    bool strips_end, bool are_bytes, std::string continuation_prefix,
    std::vector<std::pair<uint32_t, uint8_t>> fallback, std::vector<std::pair<uint32_t, std::string>> added,
    std::optional<uint32_t> unknown_word, std::vector<uint32_t> irregular, std::vector<uint32_t> separators) {
  TokenLengths::Pipeline pipeline{{},
                                  with_prefix,
                                  joining,
                                  white_space,
                                  drops_white_space,
                                  prefixes_each_segment,
                                  prefixes_each_word,
                                  collapses_after,
                                  strips_end};
  for (const auto& [stage, decomposition, graphemes] : normalizers)
    pipeline.normalizers.push_back({stage, decomposition.value_or(nullptr), graphemes.value_or(nullptr)});
  new (self)
      TokenLengths(vocabulary, std::move(pipeline),
                   {are_bytes, continuation_prefix, fallback, added, unknown_word, irregular, separators});
}

constexpr size_t kMostPrefetched = 2048;

// The untrimmed offsets of one text's ids. None if they are not proved, or if a token that is marked in the
// table overlaps one of the ascending `plain` stretches.
nb::object offsets_of(const TokenLengths& lengths, const Texts& texts, nb::handle ids, nb::handle table,
                      const std::vector<uint32_t>& plain) {
  const Borrowed held_ids(ids), held_table(table);
  const auto tokens = held_ids.items<uint32_t>();
  const auto is_marked = held_table.items<uint8_t>();
  if (texts.all().size() != 1) throw nb::index_error();
  // After a rendering the tables are out of the cache, and the loops below would wait for each entry.
  for (const uint32_t id : tokens.first(std::min<size_t>(tokens.size(), kMostPrefetched))) {
    lengths.prefetch(id);
    if (id < is_marked.size()) __builtin_prefetch(&is_marked[id]);
  }
  Buffer<uint8_t> kinds;
  Buffer<uint32_t> edges;
  Span* const spans = reinterpret_cast<Span*>(edges.reset(2 * tokens.size()));
  if (!lengths.classify(texts.all()[0], kinds) || !lengths.place(tokens, kinds.view(), spans))
    return nb::none();
  for (size_t index = 0; index < tokens.size(); ++index) {
    if (tokens[index] >= is_marked.size() || !is_marked[tokens[index]]) continue;
    if (overlaps(plain, spans[index].start, spans[index].end)) return nb::none();
  }
  return to_memoryview(std::move(edges));
}

// A byte for each token: whether it overlaps one of the stretches.
nb::bytes overlap_mask(nb::handle offsets, const std::vector<uint32_t>& stretches) {
  const Borrowed held(offsets);
  const auto spans = held.items<Span>();
  std::string mask(spans.size(), 0);
  for (size_t index = 0, passed = 0; index < spans.size(); ++index) {
    while (passed < stretches.size() && stretches[passed] <= spans[index].start) ++passed;
    mask[index] = overlaps_after(stretches, passed, spans[index].end);
  }
  return nb::bytes(mask.data(), mask.size());
}

// What all calls with the same options share. Python keeps the parts alive.
struct Aligner {
  const Engine& engine;
  const TokenLengths* lengths;
  const Vocabulary& vocabulary;
  const Labels& white_space;
  const Layout& layout;
  std::vector<Trims> trims;
  bool pads_at_start, split_special_tokens;

  nb::object offsets(const Texts& texts, nb::handle starts, size_t first_row, nb::handle ids,
                     nb::handle bounds, nb::handle kept, bool replace_surrogates, uint64_t seed,
                     size_t threads) const {
    const Borrowed held_starts(starts), held_ids(ids), held_bounds(bounds), held_kept(kept);
    const EncodedRows rows{engine,
                           lengths,
                           vocabulary,
                           white_space,
                           layout,
                           trims,
                           pads_at_start,
                           {split_special_tokens, replace_surrogates ? Text::kReplace : Text::kThrow, seed},
                           texts.all(),
                           held_starts.items<int64_t>(),
                           first_row,
                           held_ids.items<uint32_t>(),
                           held_bounds.items<int64_t>(),
                           held_kept.items<int64_t>()};
    if (rows.bounds.empty() || rows.bounds.front() != 0 ||
        std::cmp_not_equal(rows.bounds.back(), rows.ids.size()))
      throw nb::index_error();
    Buffer<uint32_t> edges;
    {
      // A truncated row may be short, though its text is long.
      const GilRelease gil(rows.ids.size() > kShortText || (!rows.kept.empty() && is_long(rows.texts)));
      edges = find_offsets(rows, threads, gil.poll);
    }
    return to_memoryview(std::move(edges));
  }
};

}  // namespace

void bind_offsets(nb::module_& module) {
  nb::class_<TokenLengths>(module, "TokenLengths")
      .def("__init__", construct, "vocabulary"_a, nb::kw_only(), "normalizers"_a, "with_prefix"_a,
           "joining"_a, "white_space"_a, "drops_white_space"_a, "prefixes_each_segment"_a,
           "prefixes_each_word"_a, "collapses_after"_a.none(), "strips_end"_a, "are_bytes"_a,
           "continuation_prefix"_a, "fallback"_a, "added"_a, "unknown_word"_a.none(), "irregular"_a,
           "separators"_a)
      .def("offsets", offsets_of);
  module.def("overlap_mask", overlap_mask);
  nb::class_<Aligner>(module, "Aligner")
      .def(nb::init<const Engine&, const TokenLengths*, const Vocabulary&, const Labels&, const Layout&,
                    std::vector<Trims>, bool, bool>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>(), nb::keep_alive<1, 5>(),
           nb::keep_alive<1, 6>())
      .def("offsets", &Aligner::offsets);
}

}  // namespace tokenloom
