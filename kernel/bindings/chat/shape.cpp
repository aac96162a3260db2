// Takes the texts out of a chat, and leaves a letter in the place of each.
#include "bindings/chat/traced.hpp"

namespace tokenloom::chat {
namespace {

bool is_said(nb::handle value) {
  if (!value || !PyUnicode_CheckExact(value.ptr())) return false;
  for (size_t at = 0; at < length_of(value); ++at)
    if (!Py_UNICODE_ISSPACE(PyUnicode_READ_CHAR(value.ptr(), at))) return true;
  return false;
}

// Each dict is copied before it is read, since another thread may be changing it.
struct Shaper {
  nb::dict letters;
  nb::str parts_key, text_key, letters_of_parts, refused_key;

  nb::object split(const nb::list& messages) const {
    nb::list sample, texts;
    for (const nb::object all = to_tuple(messages); const nb::handle message : items_of(all)) {
      if (!PyDict_CheckExact(message.ptr())) return nb::none();
      const nb::object made = checked(PyDict_Copy(message.ptr()));
      if (const nb::handle value = find(made, refused_key); value && !value.is_none()) return nb::none();
      if (!take_texts(made, texts)) return nb::none();
      sample.append(made);
    }
    return nb::make_tuple(sample, texts);
  }

 private:
  // False if it has more parts than there are letters.
  bool take_texts(nb::handle message, nb::list& texts) const {
    PyObject *field, *letter;
    for (Py_ssize_t at = 0; PyDict_Next(letters.ptr(), &at, &field, &letter);)
      take(message, field, letter, texts);
    const nb::handle given = find(message, parts_key);
    if (!given || !PyList_CheckExact(given.ptr())) return true;
    nb::list parts;
    for (const nb::object all = to_tuple(given); const nb::handle part : items_of(all)) {
      const size_t at = parts.size();
      if (at == length_of(letters_of_parts)) return false;
      if (!PyDict_CheckExact(part.ptr())) {
        parts.append(part);
        continue;
      }
      const nb::object made = checked(PyDict_Copy(part.ptr()));
      take(made, text_key, checked(PyUnicode_Substring(letters_of_parts.ptr(), at, at + 1)), texts);
      parts.append(made);
    }
    put(message, parts_key, parts);
    return true;
  }

  static void take(nb::handle holder, nb::handle key, nb::handle letter, nb::list& texts) {
    if (const nb::handle text = find(holder, key); is_said(text)) {
      texts.append(text);
      put(holder, key, letter);
    }
  }
};

}  // namespace

void bind_shape(nb::module_& module) {
  nb::class_<Shaper>(module, "Shaper")
      .def(nb::init<nb::dict, nb::str, nb::str, nb::str, nb::str>())
      .def("split", &Shaper::split);
}

}  // namespace tokenloom::chat
