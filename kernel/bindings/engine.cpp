// Running a pipeline: a batch, and texts with their alignment.
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "bindings/texts.hpp"
#include "engine/offsets.hpp"

namespace tokenloom {
namespace {

using namespace nb::literals;

CallOptions call_options(bool split_special_tokens, bool replace_surrogates, uint64_t seed) {
  return {split_special_tokens, replace_surrogates ? Text::kReplace : Text::kThrow, seed};
}

nb::tuple encode(const Engine& engine, const Texts& texts, bool split_special_tokens, bool replace_surrogates,
                 uint64_t seed, std::vector<uint32_t> before, std::vector<uint32_t> after, size_t enough,
                 bool from_end, size_t threads) {
  const BatchOptions options{call_options(split_special_tokens, replace_surrogates, seed),
                             std::move(before),
                             std::move(after),
                             enough,
                             from_end,
                             threads};
  Encoded encoded;
  {
    // If short texts can get helper threads, those may need the lock for a pattern that runs in Python.
    const GilRelease gil(is_long(texts.all()) || engine.stretch_length <= kShortText);
    encoded = encode_batch(engine, texts.all(), options, gil.poll);
  }
  return nb::make_tuple(to_memoryview(std::move(encoded.ids)), to_memoryview(std::move(encoded.bounds)),
                        encoded.dropped, encoded.first_dropping);
}

Aligned align(const Engine& engine, const Texts& all_texts, size_t first, size_t count, bool are_words,
              bool split_special_tokens, bool replace_surrogates, uint64_t seed, nb::handle plain) {
  if (first + count > all_texts.all().size()) throw nb::index_error();
  const auto texts = all_texts.all().subspan(first, count);
  const CallOptions options = call_options(split_special_tokens, replace_surrogates, seed);
  const std::vector<Span> plain_spans = copied<Span>(plain);
  Aligned aligned;
  const GilRelease gil(is_long(texts));
  Run run(engine.stages, engine.cache.get(), *engine.simd);
  run.ids = &aligned.ids;
  run.alignment = &aligned;
  run.split_special_tokens = options.split_special_tokens;
  run.plain = plain_spans;
  run.poll = &gil.poll;
  for (uint32_t index = 0; index < count; ++index) {
    const size_t first_token = aligned.ids.size();
    run.random_state = mix(options.seed, first + index);
    try {
      engine.align(texts[index], options.on_invalid, run);
    } catch (EncodeFailure& failure) {
      failure.item = first + index;
      throw;
    }
    if (are_words) std::fill(aligned.words.begin() + first_token, aligned.words.end(), index);
  }
  return aligned;
}

void construct(Engine* self, Stages stages, std::shared_ptr<const AddedTokens> added_tokens,
               std::shared_ptr<const Cuts> cuts, size_t stretch_length, size_t cache_bytes,
               const std::string& simd_name) {
  const simd::Backend* const* backend = simd::available();
  while (*backend && simd_name != (*backend)->name) ++backend;
  if (!*backend) throw nb::value_error("this processor has no such vector back end");
  new (self) Engine{std::move(stages),
                    std::move(added_tokens),
                    std::move(cuts),
                    stretch_length,
                    cache_bytes ? std::make_unique<Cache>(cache_bytes) : nullptr,
                    *backend};
}

// One that has no cache must stay without: its ids may be random.
Engine with_cache_of(const Engine& engine, size_t bytes) {
  auto cache = engine.cache ? std::make_unique<Cache>(bytes) : nullptr;
  return {engine.stages,         engine.added_tokens, engine.cuts,
          engine.stretch_length, std::move(cache),    engine.simd};
}

void bind_layout(nb::module_& module) {
  nb::class_<Budget>(module, "Budget")
      .def("__init__",
           [](Budget* self, size_t tokens, size_t stride, int strategy, bool keep_end) {
             new (self) Budget{tokens, stride, static_cast<Budget::Strategy>(strategy), keep_end};
           })
      .def("kept", [](const Budget& self, Lengths lengths, bool is_pair) {
        return kept_lengths(lengths, is_pair, self);
      });
  nb::class_<Layout>(module, "Layout")
      .def("__init__",
           [](Layout* self, const std::vector<std::tuple<std::vector<uint32_t>, int, uint32_t>>& slots,
              bool is_pair, Budget budget) {
             new (self) Layout{{}, is_pair, budget};
             for (const auto& [ids, text, type_id] : slots) self->slots.push_back({ids, text, type_id});
           })
      .def("measure",
           [](const Layout& self, nb::handle bounds) {
             return to_memoryview(measure(Borrowed(bounds).items<int64_t>(), self));
           })
      .def("longest", [](const Layout& self,
                         nb::handle kept) { return longest_row(Borrowed(kept).items<int64_t>(), self); })
      .def("post_process", [](const Layout& self, nb::handle ids, nb::handle bounds, nb::handle kept,
                              size_t length, bool at_start, uint32_t id, uint32_t type_id, int column) {
        Rows rows = post_process(Borrowed(ids).items<uint32_t>(), Borrowed(bounds).items<int64_t>(),
                                 Borrowed(kept).items<int64_t>(), self, {length, at_start, id, type_id},
                                 static_cast<Column>(column));
        return nb::make_tuple(to_memoryview(std::move(rows.ids)), to_memoryview(std::move(rows.bounds)));
      });
}

}  // namespace

void bind_engine(nb::module_& module) {
  module.attr("UNLIMITED") = SIZE_MAX;
  module.def("simd_backends", [] {
    nb::list names;
    for (auto* backend = simd::available(); *backend; ++backend) names.append((*backend)->name);
    return names;
  });
  nb::class_<Texts>(module, "Texts")
      .def(nb::init<>())
      .def("add_objects", &Texts::add_objects)
      .def("add_packed_32", &Texts::add_packed<uint32_t>)
      .def("add_packed_64", &Texts::add_packed<uint64_t>)
      .def("interleave", &Texts::interleave)
      .def("__getitem__", &Texts::item)
      .def("__len__", [](const Texts& self) { return self.all().size(); });
  nb::class_<Engine>(module, "Engine")
      .def("__init__", construct, "stages"_a, nb::kw_only(), "added_tokens"_a.none(), "cuts"_a.none(),
           "stretch_length"_a, "cache_bytes"_a, "simd"_a)
      .def("with_cache_of", with_cache_of)
      .def("encode", encode)
      .def("align", align);
  bind_layout(module);
}

}  // namespace tokenloom
