#include <deque>

#include "bindings/bindings.hpp"
#include "json_reader.hpp"

namespace tokenloom {
namespace {

// The contents of JSON strings as bytes, or None if a value is no string or has a broken escape.
nb::object unquoted(nb::list literals) {
  std::deque<Borrowed> sources;
  std::vector<nb::object> texts;
  for (const nb::handle literal : literals) {
    const std::string_view source = sources.emplace_back(literal).text();
    if (source.size() < 2 || source.front() != '"' || source.back() != '"') return nb::none();
    texts.push_back(checked(PyBytes_FromStringAndSize(nullptr, source.size() - 2)));
  }
  std::vector<size_t> sizes(texts.size());
  size_t done = 0;
  PyThreadState* const released = PyEval_SaveThread();
  try {
    for (; done < texts.size(); ++done) {
      const std::string_view source = sources[done].text();
      char* const start = PyBytes_AS_STRING(texts[done].ptr());
      sizes[done] = JsonReader(source.substr(1, source.size() - 2)).unescape_all(start) - start;
    }
  } catch (...) {
    // The caller finds the cause by reading the rows one at a time.
  }
  or_sleep_at_exit([&] { PyEval_RestoreThread(released); });
  if (done < texts.size()) return nb::none();
  nb::list result;
  for (size_t index = 0; index < texts.size(); ++index) {
    PyObject* text = texts[index].release().ptr();
    _PyBytes_Resize(&text, sizes[index]);
    result.append(checked(text));
  }
  return result;
}

}  // namespace

void bind_json_strings(nb::module_& module) { module.def("unquoted", &unquoted); }

}  // namespace tokenloom
