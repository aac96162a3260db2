// Flattens the origins of traced strings into runs of characters. Most runs never become Python objects.
#include <nanobind/stl/optional.h>

#include "bindings/chat/traced.hpp"
#include "bindings/stretches.hpp"

namespace tokenloom::chat {
namespace {

struct Run {
  size_t start, end;
  nb::object source, turn;
  bool is_generation;

  // Python has one object for each kind.
  bool is_given() const {
    return !std::ranges::count(items_of(tracing.trusted_kinds), tracing.kind.of(source).ptr());
  }
  nb::object to_python() const {
    return call(tracing.run, nb::int_(start), nb::int_(end), source, turn, nb::bool_(is_generation));
  }
};

nb::list to_python(std::span<const Run> runs) {
  nb::list made;
  for (const Run& run : runs) made.append(run.to_python());
  return made;
}

class Flattener {
 public:
  // Unless `turn` is None, it counts for the whole text.
  void add(nb::handle text, nb::handle turn) {
    const nb::object origin = origin_of(text);
    add_part(length_of(text), origin, turn, false, turn.is_none());
    while (!open_.empty()) {
      Mixed& mixed = open_.back();
      const size_t at = mixed.next++;
      if (at == mixed.lengths.size())
        open_.pop_back();
      else
        add_part(nb::cast<size_t>(nb::handle(mixed.lengths[at])), mixed.origins[at], mixed.turn,
                 mixed.is_generation, turn.is_none());
    }
  }

  size_t end() const { return runs.empty() ? 0 : runs.back().end; }
  bool is_too_large() const { return end() + tracing.item_chars * runs.size() > budget_->max_chars; }

  std::vector<Run> runs;

 private:
  struct Mixed {
    Objects lengths, origins;
    nb::handle turn;
    bool is_generation;
    size_t next = 0;
  };

  void add_part(size_t length, nb::handle origin, nb::handle turn, bool is_generation, bool takes_turn) {
    if (!length) return;
    if (origin.type().is(tracing.kind.type)) {
      Run* const last = runs.empty() ? nullptr : &runs.back();
      // Nothing asks in how many pieces the template wrote its own text.
      if (last && origin.is(tracing.own) && last->source.is(origin) && last->turn.is(turn) &&
          last->is_generation == is_generation)
        last->end += length;
      else
        runs.push_back({end(), end() + length, nb::borrow(origin), nb::borrow(turn), is_generation});
      return;
    }
    budget_->tick();
    budget_->allow(tracing.item_chars * runs.size());
    const Objects lengths = items_of(tracing.lengths.of(origin)),
                  origins = items_of(tracing.origins.of(origin));
    if (lengths.size() != origins.size()) throw nb::value_error();
    const nb::handle own = tracing.turn.of(origin);
    open_.push_back({lengths, origins, takes_turn && !own.is_none() ? own : turn,
                     is_generation || tracing.is_generation.of(origin).is(Py_True)});
  }

  const Current<Meter> budget_;
  // A text that grows in a loop nests too deeply for recursion.
  std::vector<Mixed> open_;
};

// `_kernel.pyi` describes its members.
struct Output {
  nb::object text;
  std::vector<Run> runs;
  size_t steps;
  nb::list turns = {};
  std::vector<size_t> bounds = {};
  bool has_generation = false;

  void find_groups() {
    for (size_t at = 0; at < runs.size(); ++at) {
      has_generation |= runs[at].is_generation;
      if (at && (runs[at].turn.is(runs[at - 1].turn) || runs[at].turn.equal(runs[at - 1].turn))) continue;
      turns.append(runs[at].turn);
      bounds.push_back(at);
    }
    bounds.push_back(runs.size());
  }

  std::span<const Run> group(size_t index) const {
    const size_t stop = bounds.at(index + 1), first = bounds.at(index);
    return std::span(runs).subspan(first, stop - first);
  }

  nb::tuple extent(size_t index, const nb::set& speakers) const {
    const auto all = group(index);
    const Run *first = nullptr, *last = nullptr;
    for (const Run& run : all)
      if (is_said(run) && speakers.contains(tracing.source_turn.of(run.source)))
        first = first ? first : &run, last = &run;
    if (!first) return nb::make_tuple(all.front().start, all.back().end, nb::none(), nb::none());
    return nb::make_tuple(all.front().start, all.back().end, first->start, last->end);
  }

  nb::list given() const {
    nb::list made;
    for (const Run& run : runs)
      if (run.is_given()) made.append(run.to_python());
    return made;
  }

  nb::list given_edges() const {
    nb::list edges;
    for (const Run& run : runs)
      if (run.is_given()) edges.append(run.start), edges.append(run.end);
    return edges;
  }

  nb::dict given_texts(const nb::list& message_of) const {
    nb::dict texts;
    for (const Run& run : runs) {
      if (!run.is_given()) continue;
      const nb::handle turn = tracing.source_turn.of(run.source);
      const nb::object message =
          turn.is_none() ? nb::none() : checked(PyObject_GetItem(message_of.ptr(), turn.ptr()));
      const nb::tuple key = nb::make_tuple(message, tracing.field.of(run.source));
      nb::handle list = PyDict_SetDefault(texts.ptr(), key.ptr(), nb::list().ptr());
      if (!list) throw nb::python_error();
      nb::borrow<nb::list>(list).append(checked(PyUnicode_Substring(text.ptr(), run.start, run.end)));
    }
    return texts;
  }

  nb::tuple speakers(nb::handle spans) const {
    std::vector<size_t> stretches;
    for (const nb::object all = to_tuple(spans); const nb::handle span : items_of(all))
      for (const size_t side : {0, 1}) stretches.push_back(nb::cast<size_t>(nb::borrow(span)[side]));
    nb::set all, inside;
    for (const Run& run : runs) {
      const nb::handle turn = tracing.source_turn.of(run.source);
      if (turn.is_none() || !is_said(run)) continue;
      all.add(turn);
      if (overlaps(stretches, run.start, run.end)) inside.add(turn);
    }
    return nb::make_tuple(all, inside);
  }

  static bool is_said(const Run& run) { return tracing.kind.of(run.source).is(tracing.said_kind); }
};

nb::list runs_of(nb::handle text) {
  Flattener flattener;
  flattener.add(text, nb::none());
  return to_python(flattener.runs);
}

nb::object read_output(nb::handle stream, const nb::set& inline_turns, std::optional<size_t> last_turn) {
  if (!PyIter_Check(stream.ptr())) throw nb::type_error();
  const Current<Turns> turns;
  Flattener flattener;
  nb::list texts;
  size_t steps = 0;
  const auto next = [&] { return PyIter_Next(stream.ptr()); };
  while (const nb::object written = nb::steal(or_sleep_at_exit(next))) {
    if (last_turn && !turns->turn.is_none() && nb::cast<size_t>(turns->turn) > *last_turn) break;
    const size_t start = flattener.end();
    for_each_text(written, [&](nb::handle text) {
      texts.append(text);
      flattener.add(text, turns->turn);
    });
    ++steps;
    if (flattener.is_too_large()) return nb::none();
    if (start < flattener.end() && inline_turns.size()) call_method(turns.object, "wrote");
  }
  // A template's error is an ordinary outcome, for which throwing would be slow.
  if (PyErr_Occurred()) return {};
  Output output{concatenated(texts), std::move(flattener.runs), steps};
  output.find_groups();
  return nb::cast(std::move(output));
}

}  // namespace

void bind_runs(nb::module_& module) {
  nb::class_<Output>(module, "Output")
      .def_ro("text", &Output::text)
      .def_ro("steps", &Output::steps)
      .def_ro("turns", &Output::turns)
      .def_ro("has_generation", &Output::has_generation)
      .def("runs", [](const Output& output) { return to_python(output.runs); })
      .def("group", [](const Output& output, size_t index) { return to_python(output.group(index)); })
      .def("extent", &Output::extent)
      .def("given", &Output::given)
      .def("given_edges", &Output::given_edges)
      .def("given_texts", &Output::given_texts)
      .def("speakers", &Output::speakers);
  module.def("runs_of", runs_of);
  module.def("read_output", read_output, nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace tokenloom::chat
