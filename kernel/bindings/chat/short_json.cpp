// What `json.dumps(value, ensure_ascii=False)` gives for a short value of the usual types, several times as
// fast.
#include <string>

#include "bindings/chat/traced.hpp"

namespace tokenloom::chat {
namespace {

constexpr size_t kMostChars = 1 << 16, kMostDepth = 32;

// Each function returns false for what it leaves to Python.
struct Writer {
  std::u32string text;

  bool write(nb::handle value, size_t depth) {
    PyObject* const raw = value.ptr();
    if (text.size() > kMostChars || depth > kMostDepth) return false;
    if (is_text(value)) return write_string(raw);
    if (PyDict_CheckExact(raw)) return write_object(raw, depth);
    if (PyList_CheckExact(raw)) return write_array(raw, depth);
    if (value.is_none()) return add("null");
    if (PyBool_Check(raw)) return add(raw == Py_True ? "true" : "false");
    int overflow = 0;
    const long long number = PyLong_CheckExact(raw) ? PyLong_AsLongLongAndOverflow(raw, &overflow) : 0;
    return PyLong_CheckExact(raw) && !overflow && add(std::to_string(number));
  }

 private:
  bool add(std::string_view ascii) {
    for (const char letter : ascii) text.push_back(letter);
    return true;
  }

  bool write_object(PyObject* object, size_t depth) {
    PyObject *key, *item;
    std::string_view before = "";
    add("{");
    for (Py_ssize_t at = 0; PyDict_Next(object, &at, &key, &item); before = ", ")
      if (!(is_text(key) && add(before) && write_string(key) && add(": ") && write(item, depth + 1)))
        return false;
    return add("}");
  }

  bool write_array(PyObject* list, size_t depth) {
    add("[");
    for (Py_ssize_t at = 0; at < PyList_GET_SIZE(list); ++at)
      if (!(add(at ? ", " : "") && write(PyList_GET_ITEM(list, at), depth + 1))) return false;
    return add("]");
  }

  bool write_string(PyObject* string) {
    static constexpr std::u32string_view kEscaped = U"\"\\\b\f\n\r\t", kLetters = U"\"\\bfnrt";
    const size_t length = length_of(string);
    if (length > kMostChars) return false;
    const int kind = PyUnicode_KIND(string);
    const void* const data = PyUnicode_DATA(string);
    add("\"");
    for (size_t at = 0; at < length; ++at) {
      const char32_t code = PyUnicode_READ(kind, data, at);
      if (code >= ' ' && code != '"' && code != '\\')
        text.push_back(code);
      else if (const size_t index = kEscaped.find(code); index != kEscaped.npos)
        text.append({U'\\', kLetters[index]});
      else
        return false;
    }
    return add("\"");
  }
};

nb::object short_json(nb::handle value) {
  Writer writer;
  writer.text.reserve(1024);
  if (!writer.write(value, 0)) return nb::none();
  return checked(PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, writer.text.data(), writer.text.size()));
}

}  // namespace

void bind_short_json(nb::module_& module) { module.def("short_json", short_json, nb::arg().none()); }

}  // namespace tokenloom::chat
