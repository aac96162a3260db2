// What a template calls at almost every step, where a Python frame would cost more than the work.
//
// Most of these stand in for a Python function: they answer its commonest arguments, and pass on all others.
#include "bindings/chat/traced.hpp"

namespace tokenloom::chat {
namespace {

// A longer one takes time to hash, which the Python function counts.
constexpr size_t kShortKey = 100;

// Null for arguments that it passes on.
using Answer = nb::object (*)(Objects arguments, Objects settings);

nb::object as_tuple(Objects objects) {
  const nb::object made = checked(PyTuple_New(objects.size()));
  for (size_t at = 0; at < objects.size(); ++at) PyTuple_SET_ITEM(made.ptr(), at, Py_NewRef(objects[at]));
  return made;
}

nb::handle only(Objects arguments) {
  if (arguments.size() != 1) throw nb::type_error();
  return arguments[0];
}

// What a lookup gave. The Python function deals with a miss.
nb::object found(PyObject* value) {
  if (!value && (PyErr_ExceptionMatches(PyExc_IndexError) || PyErr_ExceptionMatches(PyExc_AttributeError)))
    PyErr_Clear();
  return nb::steal(value);
}

nb::object same_text(Objects values, Objects) {
  return is_text(only(values)) ? nb::borrow(values[0]) : nb::object();
}

nb::object trimmed_text(Objects values, Objects) {
  if (values.size() != 1 || !is_text(values[0])) return {};
  const size_t length = length_of(values[0]);
  const auto is_space = [&](size_t at) { return Py_UNICODE_ISSPACE(PyUnicode_READ_CHAR(values[0], at)); };
  return length && (is_space(0) || is_space(length - 1)) ? nb::object() : nb::borrow(values[0]);
}

nb::object same_texts(Objects values, Objects) {
  return std::ranges::all_of(values, is_text) ? as_tuple(values) : nb::object();
}

nb::object joined_texts(Objects values, Objects) {
  if (!std::ranges::all_of(values, is_text)) return {};
  return joined(as_tuple(values), Current<Turns>()->turn, false);
}

// Outside a turn there is nothing to note, so they can be joined later with the rest of their block.
nb::object captured_texts(Objects values, Objects settings) {
  if (!Current<Turns>()->turn.is_none() || !std::ranges::all_of(values, is_text))
    return joined_texts(values, settings);
  Current<Meter>()->spend(tracing.part_bytes * values.size());
  return as_tuple(values);
}

nb::object block_text(Objects arguments, Objects) {
  nb::list texts;
  for (const nb::object pieces = to_tuple(only(arguments)); const nb::handle piece : items_of(pieces))
    for_each_text(piece, [&](nb::handle text) { texts.append(text); });
  return texts.size() == 1 ? nb::object(texts[0]) : joined(to_tuple(texts), Current<Turns>()->turn, false);
}

bool is_name(nb::handle value) { return is_text(value) && length_of(value) < kShortKey; }

// The settings are the class of undefined values, and the names that a dict has as attributes.
nb::object item(Objects values, Objects settings) {
  if (values.size() != 2) return {};
  const nb::handle holder = values[0], key = values[1];
  if (PyList_CheckExact(holder.ptr()) && PyLong_CheckExact(key.ptr()))
    return found(PyObject_GetItem(values[0], values[1]));
  if (!PyDict_CheckExact(holder.ptr()) || !is_name(key) || PySet_Contains(settings[1], key.ptr()) != 0)
    return {};
  const nb::handle value = find(holder, key);
  return value ? nb::borrow(value) : call(settings[0], nb::none(), holder, key);
}

// Two more settings: for each type the attributes that are safe, and a type of which all public ones are.
nb::object attribute(Objects values, Objects settings) {
  if (values.size() != 2 || !is_name(values[1]) || !length_of(values[1])) return {};
  if (nb::object value = item(values, settings)) return value;
  const nb::handle type = nb::handle(values[0]).type(), safe = find(settings[2], type);
  const bool is_safe = safe ? PySet_Contains(safe.ptr(), values[1]) == 1
                            : type.is(settings[3]) && PyUnicode_READ_CHAR(values[1], 0) != '_';
  return is_safe ? found(or_sleep_at_exit([&] { return PyObject_GetAttr(values[0], values[1]); }))
                 : nb::object();
}

nb::object timed(Objects arguments, Objects) {
  Current<Meter>()->tick();
  return nb::borrow(only(arguments));
}

nb::object enter_loop(Objects, Objects) { return Current<Turns>()->enter_loop(), nb::none(); }
nb::object leave_loop(Objects, Objects) { return Current<Turns>()->leave_loop(), nb::none(); }

nb::object step(Objects arguments, Objects settings) {
  Current<Turns>()->step(timed(arguments, settings));
  return nb::none();
}

nb::object pick(Objects arguments, Objects) {
  Current<Turns>()->look_at(only(arguments));
  return nb::borrow(arguments[0]);
}

// `state` has the function to pass on to, and then the settings.
template <Answer kAnswer>
PyObject* enter(PyObject* state, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  if (!has_thread_storage()) return PyErr_NoMemory();
  try {
    const Objects given(arguments, count), settings = items_of(state).subspan(1);
    if (nb::object answer = keywords ? nb::object() : kAnswer(given, settings)) return answer.release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
  return PyErr_Occurred() ? nullptr
                          : PyObject_Vectorcall(PyTuple_GET_ITEM(state, 0), arguments, count, keywords);
}

template <Answer kAnswer, typename... Settings>
nb::object hook(nb::handle function, Settings... settings) {
  const auto entry = reinterpret_cast<void (*)()>(enter<kAnswer>);
  static PyMethodDef definition = {"hook", reinterpret_cast<PyCFunction>(entry),
                                   METH_FASTCALL | METH_KEYWORDS, nullptr};
  return checked(PyCFunction_New(&definition, nb::make_tuple(function, settings...).ptr()));
}

}  // namespace

void bind_hooks(nb::module_& module) {
  module.def("passing_text", hook<same_text>);
  module.def("passing_trimmed_text", hook<trimmed_text>);
  module.def("passing_texts", hook<same_texts>);
  module.def("joining_texts", hook<joined_texts>);
  module.def("capturing_texts", hook<captured_texts>);
  module.def("reading_items", hook<item, nb::handle, nb::frozenset>);
  module.def("reading_attributes", hook<attribute, nb::handle, nb::frozenset, nb::dict, nb::handle>);
  module.attr("block_text") = hook<block_text>(nb::none());
  module.attr("timed") = hook<timed>(nb::none());
  module.attr("enter_loop") = hook<enter_loop>(nb::none());
  module.attr("leave_loop") = hook<leave_loop>(nb::none());
  module.attr("step") = hook<step>(nb::none());
  module.attr("pick") = hook<pick>(nb::none());
}

}  // namespace tokenloom::chat
