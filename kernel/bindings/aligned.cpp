// The columns of an encoding, each made into a list only when it is asked for.
#include "bindings/aligned.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "base/byte_alphabet.hpp"
#include "base/char_table.hpp"
#include "base/vocabulary.hpp"
#include "bindings/arrays.hpp"

namespace tokenloom {
namespace {

// A post-processor's `trim_offsets`: whether it has `add_prefix_space`, and whether it saw these tokens
// first.
using Trim = std::pair<bool, bool>;

std::string_view spelling(const Aligned& aligned, size_t index, const Vocabulary& vocabulary) {
  const auto found =
      std::ranges::lower_bound(aligned.spellings, index, {}, [](const auto& entry) { return entry.first; });
  return found != aligned.spellings.end() && found->first == index ? found->second
                                                                   : vocabulary.token(aligned.ids[index]);
}

Span trimmed(Span span, std::string_view token, bool is_first, bool add_prefix_space,
             const Labels& white_space) {
  uint32_t leading = 0, trailing = 0, seen = 0;
  for (size_t at = 0; at < token.size(); ++seen) {
    const auto [code, length] = utf8::decode(utf8::bytes(token) + at);
    trailing = code == kCharOfByte[' '] || white_space[code] ? trailing + 1 : 0;
    leading += trailing == seen + 1;
    at += length;
  }
  // One leading space of a first token is taken to be the added one, which covers nothing.
  if (leading == 1 && add_prefix_space && (is_first || span.start == 0)) leading = 0;
  span.start = std::min(span.start + leading, span.end);
  if (span.end >= trailing) span.end = std::max(span.end - trailing, span.start);
  return span;
}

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
  // Guarded by the interpreter's lock, and kept for the life of the process: under 10 MB.
  static PyObject** const kept = static_cast<PyObject**>(std::calloc(kStarts * kLengths, sizeof(PyObject*)));
  const uint32_t length = span.end - span.start;
  if (span.start >= kStarts || length >= kLengths || !kept) return new_pair(span);
  PyObject*& pair = kept[span.start * kLengths + length];
  if (!pair) pair = new_pair(span);
  return Py_NewRef(pair);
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
               return to_str(spelling(self, index, vocabulary)).release().ptr();
             });
           })
      .def("offsets", [](const Aligned& self, size_t start, size_t stop, const std::vector<Trim>& trims,
                         const Vocabulary& vocabulary, const Labels& white_space) {
        return column(self, start, stop, [&](size_t index) {
          Span span = self.offsets[index];
          for (const auto& [add_prefix_space, opens] : trims) {
            span = trimmed(span, spelling(self, index, vocabulary), opens && index == start, add_prefix_space,
                           white_space);
          }
          return shared_pair(span);
        });
      });
}

}  // namespace tokenloom
