// Calls into Python, and reads of its containers, for the loops that run a chat template.
#pragma once

#include "bindings/bindings.hpp"

namespace tokenloom::chat {

using Objects = std::span<PyObject* const>;

template <typename... Arguments>
nb::object call(nb::handle function, const Arguments&... arguments) {
  PyObject* const pointers[] = {arguments.ptr()..., nullptr};
  return checked(or_sleep_at_exit(
      [&] { return PyObject_Vectorcall(function.ptr(), pointers, sizeof...(arguments), nullptr); }));
}

template <typename... Arguments>
nb::object call_method(nb::handle object, const char* name, const Arguments&... arguments) {
  return call(nb::getattr(object, name), arguments...);
}

// A copy that nothing can change while it is read.
inline nb::object to_tuple(nb::handle items) {
  return checked(or_sleep_at_exit([&] { return PySequence_Tuple(items.ptr()); }));
}

inline Objects items_of(nb::handle tuple) {
  if (!PyTuple_Check(tuple.ptr())) throw nb::type_error();
  return {PySequence_Fast_ITEMS(tuple.ptr()), static_cast<size_t>(PyTuple_GET_SIZE(tuple.ptr()))};
}

// In a dict that no other thread changes. Null if it is not there.
inline nb::handle find(nb::handle table, nb::handle key) {
  PyObject* const value = PyDict_GetItemWithError(table.ptr(), key.ptr());
  if (!value && PyErr_Occurred()) throw nb::python_error();
  return value;
}

inline void put(nb::handle table, nb::handle key, nb::handle value) {
  if (PyDict_SetItem(table.ptr(), key.ptr(), value.ptr()) != 0) throw nb::python_error();
}

inline nb::object id_of(nb::handle object) { return checked(PyLong_FromVoidPtr(object.ptr())); }

}  // namespace tokenloom::chat
