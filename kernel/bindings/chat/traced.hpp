// Strings that know their origin. `chat/jinja/traced.py` defines their types, and hands them over once.
#pragma once

#include "bindings/chat/meter.hpp"
#include "bindings/chat/turns.hpp"

namespace tokenloom::chat {

// An attribute that a class has in `__slots__`. Its offset saves the loops a lookup by name.
struct Slot {
  nb::handle type;
  Py_ssize_t offset;

  PyObject*& place_in(nb::handle object) const {
    if (!object.type().is(type)) throw nb::type_error();
    return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object.ptr()) + offset);
  }
  nb::handle of(nb::handle object) const {
    if (PyObject* const value = place_in(object)) return value;
    throw nb::attribute_error();
  }
};

struct Tracing {
  Slot origin;                                 // Of `Traced`.
  Slot source_turn, kind, field;               // Of `Source`.
  Slot lengths, origins, turn, is_generation;  // Of `MixedOrigin`.
  nb::handle run, unknown, own, trusted_kinds, said_kind;
  size_t item_chars, small, char_bytes, part_bytes;
};
inline Tracing tracing;

// A context variable that holds a `T` during a rendering.
template <typename T>
struct Current {
  static inline nb::handle variable, type;

  Current() {
    PyObject* value = nullptr;
    if (PyContextVar_Get(variable.ptr(), nullptr, &value) != 0) throw nb::python_error();
    object = value ? nb::steal(value) : call_method(variable, "get");
    if (!PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) ||
        !nb::inst_ready(object))
      throw nb::type_error();
  }
  T* operator->() const { return nb::inst_ptr<T>(object); }

  nb::object object;
};

inline bool is_traced(nb::handle value) { return value.type().is(tracing.origin.type); }
inline bool is_text(nb::handle value) { return is_traced(value) || PyUnicode_CheckExact(value.ptr()); }

inline size_t length_of(nb::handle text) {
  if (!PyUnicode_Check(text.ptr())) throw nb::type_error();
#if PY_VERSION_HEX < 0x030C0000
  if (PyUnicode_READY(text.ptr()) != 0) throw nb::python_error();
#endif
  return PyUnicode_GET_LENGTH(text.ptr());
}

inline nb::object origin_of(nb::handle text) {
  if (is_traced(text)) return nb::borrow(tracing.origin.of(text));
  if (PyUnicode_CheckExact(text.ptr())) return nb::borrow(tracing.unknown);
  return nb::getattr(text, "_origin", tracing.unknown);
}

// A template writes a text, or a sequence of texts.
template <typename Visit>
void for_each_text(nb::handle written, Visit visit) {
  if (PyUnicode_Check(written.ptr())) return visit(written);
  for (const nb::object texts = to_tuple(written); const nb::handle text : items_of(texts)) visit(text);
}

// The same characters as an exact `str`, whatever methods a subclass has.
inline nb::object plain(nb::handle text) { return checked(PyUnicode_FromObject(text.ptr())); }

inline nb::object concatenated(nb::handle texts) {
  return checked(PyUnicode_Join(checked(PyUnicode_New(0, 0)).ptr(), texts.ptr()));
}

nb::object trace(nb::handle text, nb::handle origin);
nb::object joined(nb::handle tuple, nb::handle turn, bool is_generation);

void bind_runs(nb::module_& module);
void bind_copier(nb::module_& module);
void bind_hooks(nb::module_& module);
void bind_shape(nb::module_& module);
void bind_short_json(nb::module_& module);

}  // namespace tokenloom::chat
