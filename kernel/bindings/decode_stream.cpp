// A call that gets anything but plainly valid ids does nothing and returns None. Python then converts them,
// or says what is wrong.
#include "engine/decode_stream.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings/decode.hpp"

namespace tokenloom {
namespace {

class PythonFilter final : public TextFilter {
 public:
  explicit PythonFilter(nb::object filter) : filter_(std::move(filter)) {}

  std::optional<std::string> push(std::string_view text, bool ends) override {
    return nb::cast<std::optional<std::string>>(call("push", to_str(text), nb::bool_(ends)));
  }
  std::unique_ptr<TextFilter> copy() const override { return std::make_unique<PythonFilter>(call("copy")); }

 private:
  nb::object call(const char* name, nb::handle first = {}, nb::handle second = {}) const {
    const nb::object method = filter_.attr(name);
    return checked(or_sleep_at_exit(
        [&] { return PyObject_CallFunctionObjArgs(method.ptr(), first.ptr(), second.ptr(), nullptr); }));
  }

  nb::object filter_;
};

// They are copied, since a filter may let another thread change the list.
std::optional<std::vector<uint32_t>> ids_in(nb::handle sequence) {
  if (!PyList_Check(sequence.ptr()) && !PyTuple_Check(sequence.ptr())) return {};
  const nb::ft_object_guard guard(sequence);
  std::vector<uint32_t> ids(PySequence_Fast_GET_SIZE(sequence.ptr()));
  for (size_t at = 0; at < ids.size(); ++at) {
    const uint64_t id = id_in(PySequence_Fast_ITEMS(sequence.ptr())[at]);
    if (id > UINT32_MAX) return {};
    ids[at] = id;
  }
  return ids;
}

void make_chain(DecodeChain* chain, const Vocabulary& vocabulary, nb::list steps, nb::dict added) {
  DecodeChain made{vocabulary, {}, {}};
  for (nb::handle step : steps) {
    const nb::object filter = step[7];
    made.steps.push_back({nb::cast<DecodeStep::Kind>(step[0]), nb::cast<std::string>(step[1]),
                          nb::cast<std::string>(step[2]), nb::cast<std::string>(step[3]),
                          nb::cast<bool>(step[4]), nb::cast<size_t>(step[5]), nb::cast<size_t>(step[6]),
                          filter.is_none() ? nullptr : std::make_shared<PythonFilter>(filter)});
    if (made.steps.back().kind == DecodeStep::kStrip && made.steps.back().old.empty())
      throw nb::value_error("a step strips the empty string");
  }
  for (auto [id, text] : added) {
    std::optional<AddedText>& entry = made.added[nb::cast<uint32_t>(id)];
    if (!text.is_none()) entry = {nb::cast<std::string>(text[0]), nb::cast<bool>(text[1])};
  }
  new (chain) DecodeChain(std::move(made));
}

nb::object decode(const DecodeChain& chain, nb::handle sequence) {
  const auto ids = ids_in(sequence);
  if (!ids) return nb::none();
  DecodePipeline pipeline(chain);
  for (const uint32_t id : *ids) pipeline.push(id);
  pipeline.finish();
  return to_str(pipeline.text);
}

// Threads take turns at a stream by its object's lock, which is the GIL where there is one. Python gives
// that lock up while it runs a filter, so a stream that has one also gets a lock in `decoding/stream.py`.
nb::object step(nb::pointer_and_handle<DecodeStream> stream, nb::handle given) {
  if (const uint64_t id = id_in(given.ptr()); id <= UINT32_MAX) {
    const uint32_t ids[] = {static_cast<uint32_t>(id)};
    const nb::ft_object_guard guard(stream.h);
    return to_str(stream.p->step(ids));
  }
  const auto ids = ids_in(given);
  const nb::ft_object_guard guard(stream.h);
  return ids ? to_str(stream.p->step(*ids)) : nb::none();
}

nb::object start(const DecodeChain& chain, nb::handle prompt, nb::list stops, bool keeps_stop) {
  std::vector<std::string> strings;
  for (nb::handle stop : stops) strings.emplace_back(Borrowed(stop).text());
  const auto ids = ids_in(prompt);
  return ids ? nb::cast(DecodeStream(chain, *ids, std::move(strings), keeps_stop)) : nb::none();
}

}  // namespace

void bind_decode_stream(nb::module_& module) {
  nb::enum_<DecodeStep::Kind>(module, "DecodeStepKind")
      .value("SUBSTITUTE", DecodeStep::kSubstitute)
      .value("SEPARATE", DecodeStep::kSeparate)
      .value("END_WORDS", DecodeStep::kEndWords)
      .value("DROP_REPEATS", DecodeStep::kDropRepeats)
      .value("DROP_EMPTY", DecodeStep::kDropEmpty)
      .value("DROP_MARKER", DecodeStep::kDropMarker)
      .value("STRIP", DecodeStep::kStrip)
      .value("BYTE_FALLBACK", DecodeStep::kByteFallback)
      .value("BYTE_LEVEL", DecodeStep::kByteLevel)
      .value("FUSE", DecodeStep::kFuse)
      .value("FILTER", DecodeStep::kFilter);
  nb::class_<DecodeChain>(module, "DecodeChain")
      .def("__init__", make_chain, nb::keep_alive<1, 2>())
      .def("decode", decode);
  // Its chain outlives it because the Python stream holds both. A keep_alive would chain copies of copies.
  nb::class_<DecodeStream>(module, "DecodeStream")
      .def_static("start", start)
      .def("step", step)
      .def(
          "flush", [](DecodeStream& stream) { return to_str(stream.flush()); }, nb::lock_self())
      .def(
          "copy", [](const DecodeStream& stream) { return stream; }, nb::lock_self())
      .def("stop_index", &DecodeStream::stop_index, nb::lock_self())
      .def("position", &DecodeStream::position, nb::lock_self());
}

}  // namespace tokenloom
