// `Tokenizer.encode` on a short text, with no Python frame: one would cost as much as the encoding.
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>
#include <structmember.h>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "bindings/kept.hpp"
#include "bindings/texts.hpp"
#include "engine/engine.hpp"

namespace tokenloom {
namespace {

// Interned, so that they are found and compared by address.
struct {
  PyObject *ids, *settings, *source, *usual, *add_special_tokens;
} names;
nb::handle encoder_type;

// A call with all its options resolved beforehand.
struct ShortEncoder {
  std::shared_ptr<const Engine> engine;
  std::vector<uint32_t> before, after;
  bool split_special_tokens;
  size_t most_tokens;
  nb::type_object encoding_type;
  nb::object settings;
#ifdef Py_GIL_DISABLED
  static inline thread_local Buffer<uint32_t> spare_ids;
#else
  Buffer<uint32_t> spare_ids = {};
#endif
  nb::tuple no_arguments = {};

  // An Encoding, or None for anything unusual.
  nb::object encode(nb::handle source, bool allow_drops) {
    const auto text = text_of(source.ptr());
    // A pattern that runs in Python lets another thread in here, which then finds no spare buffer.
    Buffer<uint32_t> ids = std::move(spare_ids);
    if (!text || text->length > kShortText || !run(*text, allow_drops, ids)) return nb::none();
    auto* const type = reinterpret_cast<PyTypeObject*>(encoding_type.ptr());
    nb::object encoding = checked(type->tp_new(type, no_arguments.ptr(), nullptr));
    const auto set = [&](PyObject* name, nb::handle value) {
      if (PyObject_GenericSetAttr(encoding.ptr(), name, value.ptr()) != 0) throw nb::python_error();
    };
    set(names.ids, to_list(ids.view()));
    set(names.settings, settings);
    set(names.source, source);
    spare_ids = std::move(ids);
    return encoding;
  }

  // The number of tokens, or None. It takes as much text as a thread of a batch would.
  nb::object count(nb::handle source, bool allow_drops) {
    const auto text = text_of(source.ptr());
    if (!text || text->length > engine->stretch_length) return nb::none();
    Buffer<uint32_t> ids = std::move(spare_ids);
    const bool is_usual = [&] {
      const GilRelease gil(text->length > kShortText);
      return run(*text, allow_drops, ids);
    }();
    spare_ids = std::move(ids);
    return is_usual ? nb::cast(spare_ids.size()) : nb::none();
  }

  bool run(const Text& text, bool allow_drops, Buffer<uint32_t>& ids) const {
    ids.clear();
    ids.append(before);
    Run run(engine->stages, engine->cache.get(), *engine->simd);
    run.ids = &ids;
    run.split_special_tokens = split_special_tokens;
    try {
      engine->encode(text, 0, text.length, Text::kThrow, run);
    } catch (const EncodeFailure&) {
      return false;
    }
    if ((run.dropped && !allow_drops) || ids.size() - before.size() > most_tokens) return false;
    ids.append(after);
    return true;
  }
};

// Stands in a class for `function`, and calls it unless a ShortEncoder does the job. Those are in the
// instance's `_usual`: a list of one for calls with the template and one for calls without, each maybe None.
struct Method {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject *function, *dict;
};

nb::object try_short(PyObject* const* arguments, size_t count, PyObject* keywords) {
  if (count != 2) return nb::none();
  if (keywords && (PyTuple_GET_SIZE(keywords) != 1 ||
                   PyTuple_GET_ITEM(keywords, 0) != names.add_special_tokens || !PyBool_Check(arguments[2])))
    return nb::none();
  const nb::object usual = checked(PyObject_GetAttr(arguments[0], names.usual));
  if (!PyList_CheckExact(usual.ptr()) || PyList_GET_SIZE(usual.ptr()) != 2) return nb::none();
  const bool is_bare = keywords && arguments[2] == Py_False;
#ifdef Py_GIL_DISABLED
  // Another thread may be replacing it.
  const nb::object encoder = checked(PyList_GetItemRef(usual.ptr(), is_bare));
#else
  const nb::object encoder = nb::borrow(PyList_GET_ITEM(usual.ptr(), is_bare));
#endif
  if (!encoder.type().is(encoder_type)) return nb::none();
  return nb::inst_ptr<ShortEncoder>(encoder)->encode(arguments[1], false);
}

PyObject* call(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) {
  if (!has_thread_storage()) return PyErr_NoMemory();
  try {
    nb::object encoding = try_short(arguments, PyVectorcall_NARGS(count), keywords);
    if (!encoding.is_none()) return encoding.release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
    return nullptr;
  } catch (const std::exception&) {
    // The function meets it again, where it is translated.
  }
  return PyObject_Vectorcall(reinterpret_cast<Method*>(self)->function, arguments, count, keywords);
}

PyObject* bind_to(PyObject* self, PyObject* instance, PyObject*) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

// Like a function, it is pickled by its name.
PyObject* reduce(PyObject* self, PyObject*) { return PyObject_GetAttrString(self, "__qualname__"); }

// It lives as long as its class, and so is never freed.
nb::object make_method(nb::object function) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Method, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Method, dict), READONLY, nullptr},
      {}};
  static PyGetSetDef attributes[] = {{"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}, {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                {Py_tp_descr_get, reinterpret_cast<void*>(bind_to)},
                                {Py_tp_members, members},
                                {Py_tp_getset, attributes},
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec = {"tokenloom._kernel.Method", sizeof(Method), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR |
                                 Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  const nb::object type = checked(PyType_FromSpec(&spec));
  nb::object method = checked(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
  immortal(method.ptr());
  reinterpret_cast<Method*>(method.ptr())->vectorcall = call;
  reinterpret_cast<Method*>(method.ptr())->function = function.inc_ref().ptr();
  return nb::module_::import_("functools").attr("update_wrapper")(method, function);
}

}  // namespace

void bind_short_call(nb::module_& module) {
  const auto intern = [](const char* name) {
    return checked(PyUnicode_InternFromString(name)).release().ptr();
  };
  names = {intern("ids"), intern("_settings"), intern("_source"), intern("_usual"),
           intern("add_special_tokens")};
  nb::class_<ShortEncoder>(module, "ShortEncoder")
      .def(nb::init<std::shared_ptr<const Engine>, std::vector<uint32_t>, std::vector<uint32_t>, bool, size_t,
                    nb::type_object, nb::object>())
      .def("encode", &ShortEncoder::encode, nb::arg().none(), nb::arg())
      .def("count", &ShortEncoder::count);
  encoder_type = nb::type<ShortEncoder>();
  module.def("with_short_call", make_method);
}

}  // namespace tokenloom
