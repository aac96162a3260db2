// Copies JSON data for a template, and traces each string in it.
#include <array>

#include "bindings/chat/traced.hpp"

namespace tokenloom::chat {
namespace {

constexpr size_t kLongestWord = 16;

bool are_equal(nb::handle left, nb::handle right) { return left.is(right) || left.equal(right); }

template <typename Visit>
void for_each_item(nb::object table, Visit visit) {
#ifdef Py_GIL_DISABLED
  // Another thread may be changing it.
  table = checked(PyDict_Copy(table.ptr()));
#endif
  PyObject *key, *value;
  for (Py_ssize_t at = 0; PyDict_Next(table.ptr(), &at, &key, &value);)
    visit(nb::borrow(key), nb::borrow(value));
}

struct Copier {
  nb::dict dicts, turn_of;
  nb::object to_json_type;
  bool traces;
  size_t max_depth;
  size_t chars = 0;
  std::array<std::pair<nb::object, nb::object>, 61> recent = {};

  nb::object copy(nb::handle value, nb::handle source, size_t depth) {
    PyObject* const raw = value.ptr();
    if (PyUnicode_Check(raw)) return copy_text(value, source);
    if (depth > max_depth) {
      PyErr_SetNone(PyExc_RecursionError);
      throw nb::python_error();
    }
    chars += tracing.item_chars;
    if (PyDict_CheckExact(raw)) return copy_dict(value, source, depth);
    if (PyList_CheckExact(raw) || PyTuple_CheckExact(raw)) {
      nb::list made;
      for (const nb::object items = to_tuple(value); const nb::handle item : items_of(items))
        made.append(copy(item, source, depth + 1));
      return PyList_CheckExact(raw) ? nb::object(made) : to_tuple(made);
    }
    if (value.is_none() || PyBool_Check(raw) || PyLong_CheckExact(raw) || PyFloat_CheckExact(raw))
      return nb::borrow(value);
    const nb::object other = call(to_json_type, value);
    // What gives one more such value must count, or it could do so for ever.
    return copy(other, source,
                PyDict_CheckExact(other.ptr()) || PyList_CheckExact(other.ptr()) ? depth : depth + 1);
  }

  nb::dict copy_message(const nb::dict& record, const nb::dict& sources, nb::handle other, nb::handle turn,
                        bool drops_null) {
    const size_t before = chars;
    nb::dict made;
    for_each_item(record, [&](nb::handle key, nb::handle value) {
      if (value.is_none() && drops_null) return;
      if (!PyUnicode_CheckExact(key.ptr()) || !PyUnicode_Check(value.ptr())) {
        const nb::object item = call(other, key, value, turn);
        put(made, nb::object(item[0]), nb::object(item[1]));
      } else if (const nb::handle source = find(sources, key)) {
        put(made, key, copy_text(value, source));
      } else {
        const nb::object usual = sources[nb::none()];
        put(made, copy_text(key, usual), copy_text(value, usual));
      }
    });
    const nb::object id = id_of(made);
    put(dicts, id, nb::make_tuple(made, chars - before, nb::none()));
    put(turn_of, id, turn);
    return made;
  }

 private:
  bool keeps_trace(nb::handle source) const { return traces && !source.is(tracing.unknown); }

  nb::object copy_text(nb::handle text, nb::handle source) {
    chars += tracing.item_chars + length_of(text);
    if (!keeps_trace(source)) return plain(text);
    if (is_traced(text) && are_equal(origin_of(text), source)) return nb::borrow(text);
    if (!PyUnicode_CheckExact(text.ptr()) || length_of(text) > kLongestWord) return trace(text, source);
    // Schemas say the same few words again and again.
    auto& [original, made] =
        recent[reinterpret_cast<uintptr_t>(text.ptr()) / sizeof(PyObject) % recent.size()];
    if (!original.is(text) || !origin_of(made).is(source)) {
      made = trace(text, source);
      original = nb::borrow(text);
    }
    return made;
  }

  nb::object copy_dict(nb::handle value, nb::handle source, size_t depth) {
    if (const nb::handle known = find(dicts, id_of(value));
        known && are_equal(nb::object(known[2]), source)) {
      chars += nb::cast<size_t>(known[1]);
      return nb::borrow(value);
    }
    const size_t before = chars;
    nb::dict made;
    for_each_item(nb::borrow(value), [&](nb::handle key, nb::handle item) {
      const nb::object name = copy(key, source, depth + 1);
      put(made, name, copy(item, source, depth + 1));
    });
    const nb::object common = made.size() && keeps_trace(source) ? nb::borrow(source) : nb::none();
    put(dicts, id_of(made), nb::make_tuple(made, chars - before, common));
    return made;
  }
};

}  // namespace

void bind_copier(nb::module_& module) {
  nb::class_<Copier>(module, "Copier")
      .def(nb::init<nb::dict, nb::dict, nb::object, bool, size_t>())
      .def(
          "copy",
          [](Copier& copier, nb::handle value, nb::handle source) { return copier.copy(value, source, 0); },
          nb::arg().none(), nb::arg())
      .def("copy_message", &Copier::copy_message)
      .def_ro("chars", &Copier::chars);
}

}  // namespace tokenloom::chat
