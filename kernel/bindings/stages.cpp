// What the compiler builds a pipeline from. It has checked the tables that it passes.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.hpp"
#include "engine/offsets.hpp"
#include "models/bpe.hpp"
#include "models/scored.hpp"
#include "stages/added_tokens.hpp"
#include "stages/continuation.hpp"
#include "stages/scan.hpp"
#include "stages/sentencepiece.hpp"

namespace tokenloom {
namespace {

using namespace nb::literals;

std::vector<uint32_t> words(nb::handle buffer) { return copied<uint32_t>(buffer); }

PlaneSet plane_set(nb::bytes bits) {
  if (bits.size() != sizeof(PlaneSet))
    throw nb::value_error("a set has one bit for each code point below 65536");
  return load<PlaneSet>(bits.data());
}

nb::bytes to_bytes(const PlaneSet& chars) { return nb::bytes(chars.data(), chars.size()); }

Automaton automaton_of(nb::tuple tables) {
  const auto count = [&](size_t index) { return nb::cast<uint32_t>(tables[index]); };
  return {{words(tables[0]), words(tables[1])},
          count(2),
          count(3),
          count(4),
          words(tables[5]),
          words(tables[6]),
          words(tables[7])};
}

// Runs a copy of the text through stages that end in `last`. `added` gets the added tokens that they cut out.
template <typename Last>
void run_through(Stages stages, Last last, std::string_view text, Aligned* added = nullptr,
                 bool split_special_tokens = false, std::span<const Span> plain = {}) {
  stages.push_back(as_stage(last));
  Run run(stages, nullptr, simd::kPortable);
  Buffer<uint32_t> unread_ids;
  run.ids = added ? &added->ids : &unread_ids;
  run.alignment = added;
  run.split_special_tokens = split_special_tokens;
  run.plain = plain;
  Scratch& input = run.input();
  input.bytes.clear();
  input.bytes.append(utf8::bytes(text), text.size());
  const auto size = static_cast<uint32_t>(text.size());
  if (size != text.size() || utf8::first_invalid(input.bytes.data(), size) != size)
    throw EncodeFailure{EncodeFailure::kNotUtf8};
  fill_origins(input.bytes.data(), size, input.words);
  run.start({input.bytes.data(), size, Place::kTextStart, input.words.data()});
}

struct ListPieces {
  nb::list& pieces;
  void apply(Piece piece, Step) const {
    pieces.append(nb::make_tuple(to_str(piece.view()), start_of(piece.origins[0]),
                                 end_of(piece.origins[piece.size - 1])));
  }
};

struct ListMatches {
  const Matcher& matcher;
  std::vector<uint32_t>& offsets;
  void apply(Piece piece, Step step) const {
    matcher.for_each_part(piece, step.run, step.scratch(), [&](uint32_t start, uint32_t end, bool is_match) {
      if (is_match) offsets.insert(offsets.end(), {start, end});
    });
  }
};

std::vector<uint32_t> call_finder(const nb::object& find, std::string_view text) {
  const struct Locked {
    PyGILState_STATE before = or_sleep_at_exit(PyGILState_Ensure);
    ~Locked() { PyGILState_Release(before); }
  } interpreter;
  const nb::bytes bytes(text.data(), text.size());
  return nb::cast<std::vector<uint32_t>>(
      checked(or_sleep_at_exit([&] { return PyObject_CallOneArg(find.ptr(), bytes.ptr()); })));
}

void bind_tables(nb::module_& module) {
  nb::class_<Labels>(module, "Labels")
      .def("__init__", [](Labels* self, nb::handle starts, nb::handle values) {
        new (self) Labels(words(starts), words(values));
      });
  nb::class_<CharImages>(module, "CharImages")
      .def("__init__", [](CharImages* self, nb::handle codes, nb::handle bounds, nb::handle images) {
        new (self) CharImages(words(codes), words(bounds), words(images));
      });
  nb::class_<Matcher>(module, "Matcher")
      .def_static("from_automaton", [](nb::tuple tables) { return Matcher(automaton_of(tables)); })
      .def_static("from_finder", [](nb::object find) { return Matcher(std::bind_front(call_finder, find)); })
      .def("find_all", [](const Matcher& self, nb::handle text) {
        std::vector<uint32_t> offsets;
        run_through({}, ListMatches{self, offsets}, Borrowed(text).text());
        return offsets;
      });
}

void bind_text_stages(nb::module_& module) {
  nb::class_<Stage>(module, "Stage");
  module.attr("ITSELF") = static_cast<uint32_t>(kItself);
  module.def("char_map", [](SharedLabels labels, const std::vector<std::vector<uint32_t>>& codes) {
    std::vector<std::u32string> texts;
    for (const auto& text : codes) texts.emplace_back(text.begin(), text.end());
    return make_char_map(std::move(labels), std::move(texts));
  });
  module.def("image_map", make_image_map);
  module.def("byte_map", make_byte_map);
  module.def("replace", make_replace);
  module.def("strip", make_strip);
  module.def("prefix", make_prefix);
  module.def("tracker", make_tracker);
  module.def("start_apart", make_start_apart, nb::arg().none(), nb::arg().none());
  module.def("normal_form",
             [](std::shared_ptr<const CharImages> images, SharedLabels classes, nb::handle triples) {
               return make_normal_form(std::move(images), std::move(classes), words(triples));
             });
  module.def("split", make_split);
  module.def("fixed_length", make_fixed_length);
  module.def("script_split", make_script_split);
  nb::class_<Charsmap, Stage>(module, "Charsmap")
      .def("__init__",
           [](Charsmap* self, nb::handle blob, SharedLabels graphemes) {
             new (self) Charsmap(Borrowed(blob).text(), std::move(graphemes));
           })
      .def("starts_key", [](const Charsmap& self, const std::string& text) { return self.starts_key(text); });
  module.def(
      "sentencepiece_normalizer",
      [](std::shared_ptr<const Charsmap> charsmap, std::vector<std::string> kept, bool escapes,
         bool adds_prefix, bool adds_suffix, bool trims) {
        return make_sentencepiece_normalizer({std::move(charsmap), std::move(kept), escapes ? "\u2581" : " ",
                                              adds_prefix, adds_suffix, trims});
      },
      nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  nb::class_<AddedTokens, Stage>(module, "AddedTokens")
      .def("__init__", [](AddedTokens* self,
                          const std::vector<std::tuple<std::string, uint32_t, bool, bool, bool, bool>>& rows,
                          SharedLabels white_space, SharedLabels word_chars) {
        std::vector<AddedToken> tokens;
        for (const auto& [text, id, single_word, lstrip, rstrip, special] : rows) {
          tokens.push_back({text, id, single_word, lstrip, rstrip, special});
        }
        new (self) AddedTokens(std::move(tokens), std::move(white_space), std::move(word_chars));
      });
  module.def("pieces", [](Stages stages, const std::string& text) {
    nb::list pieces;
    run_through(std::move(stages), ListPieces{pieces}, text);
    return pieces;
  });
  module.def("pieces_and_added", [](Stages stages, const std::string& text, bool split_special_tokens,
                                    nb::handle plain) {
    nb::list pieces, tokens;
    Aligned added;
    run_through(std::move(stages), ListPieces{pieces}, text, &added, split_special_tokens,
                copied<Span>(plain));
    for (size_t index = 0; index < added.ids.size(); ++index)
      tokens.append(nb::make_tuple(added.ids[index], added.offsets[index].start, added.offsets[index].end));
    return nb::make_tuple(pieces, tokens);
  });
}

void bind_cuts(nb::module_& module) {
  module.attr("MOST_CUT_RULES") = Cuts::kMostRules;
  nb::class_<Cuts, Stage>(module, "Cuts")
      .def("__init__",
           [](Cuts* self, const std::vector<std::tuple<nb::bytes, nb::bytes, nb::bytes, bool>>& rows,
              bool places_differ, bool matches_specials) {
             std::vector<CutRule> rules;
             for (const auto& [before, after, then, is_open] : rows) {
               rules.push_back({plane_set(before), plane_set(after), plane_set(then), is_open});
             }
             new (self) Cuts(rules, places_differ, matches_specials);
           });
  nb::class_<Edges>(module, "Edges")
      .def(nb::init<std::shared_ptr<const Stage>>())
      .def("starting_in",
           [](const Edges& self, nb::bytes chars) { return to_bytes(self.starting_in(plane_set(chars))); })
      .def("ending_in",
           [](const Edges& self, nb::bytes chars) { return to_bytes(self.ending_in(plane_set(chars))); })
      .def("single", [](const Edges& self) { return to_bytes(self.single()); });
}

void bind_models(nb::module_& module) {
  nb::class_<Model, Stage>(module, "Model");
  module.def("unigram", make_unigram);
  nb::class_<ScoredOptions>(module, "ScoredOptions")
      .def("__init__", [](ScoredOptions* self, nb::handle scores, uint32_t unknown_id, bool byte_fallback) {
        new (self) ScoredOptions{copied<double>(scores), unknown_id, byte_fallback};
      });
  nb::class_<ScoredBpe, Model>(module, "ScoredBpe")
      .def(nb::init<std::shared_ptr<const Vocabulary>, const ScoredOptions&, const std::vector<uint32_t>&,
                    Hidden, Hidden>())
      .def("cuttable_before",
           [](const ScoredBpe& self, uint32_t next) { return to_bytes(self.cuttable_before(next)); });
  module.def("scored_unigram", make_scored_unigram);
  module.def("word_piece", make_word_piece);
  module.def("word_level", make_word_level);
  module.def("renumbered", make_renumbered);
  module.def("scan", [](nb::tuple tables, uint32_t cuts, std::shared_ptr<const Model> model) {
    return Scan::make(automaton_of(tables), cuts, std::move(model));
  });
  nb::class_<Bpe, Model>(module, "Bpe")
      .def(
          "__init__",
          [](Bpe* self, std::shared_ptr<const Vocabulary> vocabulary, nb::handle json,
             std::optional<std::string> unknown, std::string prefix, std::string suffix, float dropout,
             bool fuse_unknown, bool byte_fallback, bool ignore_merges, bool byte_level, bool cut_pieces,
             Hidden hidden) {
            const auto merges = read_merges(Borrowed(json).text(), *vocabulary, prefix.size());
            new (self) Bpe(vocabulary, merges,
                           {unknown, prefix, suffix, dropout, fuse_unknown, byte_fallback, ignore_merges,
                            byte_level, cut_pieces},
                           std::move(hidden));
          },
          "vocabulary"_a, "merges"_a, nb::kw_only(), "unknown"_a.none(), "prefix"_a, "suffix"_a, "dropout"_a,
          "fuse_unknown"_a, "byte_fallback"_a, "ignore_merges"_a, "byte_level"_a, "cut_pieces"_a, "hidden"_a)
      .def("may_spell",
           [](const Bpe& self, uint32_t id) { return self.vocabulary().has(id) && self.may_spell(id); })
      .def_prop_ro("cuts_pieces", &Bpe::cuts_pieces)
      .def("unjoined_chars",
           [](const Bpe& self) {
             const auto [on_left, on_right] = self.unjoined_chars();
             return nb::make_tuple(to_bytes(on_left), to_bytes(on_right));
           })
      .def("cuttable_before",
           [](const Bpe& self, uint32_t next) { return to_bytes(self.cuttable_before(next)); });
}

}  // namespace

void bind_stages(nb::module_& module) {
  bind_tables(module);
  bind_text_stages(module);
  bind_cuts(module);
  bind_models(module);
}

}  // namespace tokenloom
