// The columns of an encoding, each made into a list only when it is asked for.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrays.hpp"
#include "bindings/kept.hpp"
#include "engine/offsets.hpp"

namespace tokenloom {
namespace {

template <typename Make>
nb::object column(const Aligned& aligned, size_t start, size_t stop, Make make) {
  if (start > stop || stop > aligned.ids.size()) throw nb::index_error();
  nb::object list = checked(PyList_New(stop - start));
  for (size_t index = start; index < stop; ++index) PyList_SET_ITEM(list.ptr(), index - start, make(index));
  return list;
}

PyObject* new_pair(Span span) {
  nb::object pair = checked(PyTuple_New(2));
  PyTuple_SET_ITEM(pair.ptr(), 0, new_int(span.start));
  PyTuple_SET_ITEM(pair.ptr(), 1, new_int(span.end));
  // Two ints cannot be part of a cycle, and the collector would visit millions of them.
  PyObject_GC_UnTrack(pair.ptr());
  return pair.release().ptr();
}

// Making a tuple costs more than finding its token, and all texts have much the same ones near their starts.
PyObject* shared_pair(Span span) {
  constexpr uint32_t kStarts = 1 << 13, kLengths = 16;
  static Kept kept[kStarts * kLengths];  // With its tuples, about 10 MB.
  const uint32_t length = span.end - span.start;
  if (span.start >= kStarts || length >= kLengths) return new_pair(span);
  return kept[span.start * kLengths + length].new_reference([span] { return new_pair(span); });
}

// In Python 3.11 each 700 new tuples would start a collection, which has nothing to find. Later ones collect
// only between bytecodes, and without a GIL the switch would be flipped under other threads.
struct CollectorPause {
  const bool was_enabled = PY_VERSION_HEX < 0x030C0000 && PyGC_Disable();
  ~CollectorPause() {
    if (was_enabled) PyGC_Enable();
  }
};

nb::object to_pairs(nb::handle edges) {
  const Borrowed held(edges);
  const auto spans = held.items<Span>();
  const CollectorPause pause;
  nb::object list = checked(PyList_New(spans.size()));
  for (size_t index = 0; index < spans.size(); ++index)
    PyList_SET_ITEM(list.ptr(), index, shared_pair(spans[index]));
  return list;
}

}  // namespace

void bind_aligned(nb::module_& module) {
  nb::class_<Aligned>(module, "Aligned")
      .def("__len__", [](const Aligned& self) { return self.ids.size(); })
      .def_prop_ro("first_dropped",
                   [](const Aligned& self) {
                     return self.dropped.empty() ? nb::none() : nb::cast(std::ranges::min(self.dropped));
                   })
      .def_prop_ro("dropped", [](const Aligned& self) { return self.dropped; })
      .def("ids",
           [](const Aligned& self, size_t start, size_t stop) {
             return column(self, start, stop, [&](size_t index) { return new_int(self.ids[index]); });
           })
      .def("words",
           [](const Aligned& self, size_t start, size_t stop) {
             return column(self, start, stop, [&](size_t index) { return new_int(self.words[index]); });
           })
      .def("tokens",
           [](const Aligned& self, size_t start, size_t stop, const Vocabulary& vocabulary) {
             return column(self, start, stop, [&](size_t index) {
               return to_str(self.spelling(index, vocabulary)).release().ptr();
             });
           })
      .def("offsets", [](const Aligned& self, size_t start, size_t stop, const Trims& trims,
                         const Vocabulary& vocabulary, const Labels& white_space) {
        const CollectorPause pause;
        return column(self, start, stop, [&](size_t index) {
          const Margins margins =
              trims.empty() ? Margins{} : margins_of(self.spelling(index, vocabulary), white_space);
          return shared_pair(trimmed(self.offsets[index], margins, trims, index == start));
        });
      });
  module.def("to_pairs", to_pairs);
}

}  // namespace tokenloom
