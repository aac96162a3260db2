#include "bindings/chat/traced.hpp"

#include <nanobind/stl/vector.h>
#include <structmember.h>

namespace tokenloom::chat {

nb::object trace(nb::handle text, nb::handle origin) {
  const nb::object arguments = checked(PyTuple_Pack(1, plain(text).ptr()));
  auto* const type = reinterpret_cast<PyTypeObject*>(tracing.origin.type.ptr());
  nb::object traced = checked(PyUnicode_Type.tp_new(type, arguments.ptr(), nullptr));
  tracing.origin.place_in(traced) = origin.inc_ref().ptr();
  return traced;
}

nb::object joined(nb::handle tuple, nb::handle turn, bool is_generation) {
  size_t chars = 0, parts = 0;
  for (const nb::handle text : items_of(tuple)) {
    chars += length_of(text);
    parts += length_of(text) > 0;
  }
  const Current<Meter> budget;
  const bool is_large = chars >= tracing.small;
  budget->allow(chars);
  budget->spend((is_large ? 0 : tracing.char_bytes * chars) + tracing.part_bytes * parts);

  const nb::object lengths = checked(PyTuple_New(parts)), origins = checked(PyTuple_New(parts));
  size_t at = 0;
  for (const nb::handle text : items_of(tuple)) {
    if (!length_of(text)) continue;
    PyTuple_SET_ITEM(lengths.ptr(), at, checked(PyLong_FromSize_t(length_of(text))).release().ptr());
    PyTuple_SET_ITEM(origins.ptr(), at++, origin_of(text).release().ptr());
  }
  const nb::object origin = call(tracing.lengths.type, lengths, origins, turn, nb::bool_(is_generation));
  const nb::object traced = trace(concatenated(tuple), origin);
  return is_large ? call_method(budget.object, "keep_part", traced) : traced;
}

namespace {

// What is handed over is used until the process ends, and so never released.
void set_tracing(const nb::kwargs& given) {
  const auto kept = [&](const char* name) { return nb::object(given[name]).release(); };
  const auto size = [&](const char* name) { return nb::cast<size_t>(given[name]); };
  const auto slot = [&](const char* type, const char* name) {
    const nb::object member = given[type].attr(name);
    if (!Py_IS_TYPE(member.ptr(), &PyMemberDescr_Type)) throw nb::type_error();
    return Slot{kept(type), reinterpret_cast<PyMemberDescrObject*>(member.ptr())->d_member->offset};
  };
  tracing = {
      .origin = slot("traced", "_origin"),
      .source_turn = slot("source", "turn"),
      .kind = slot("source", "kind"),
      .field = slot("source", "field"),
      .lengths = slot("mixed_origin", "lengths"),
      .origins = slot("mixed_origin", "origins"),
      .turn = slot("mixed_origin", "turn"),
      .is_generation = slot("mixed_origin", "is_generation"),
      .run = kept("run"),
      .unknown = kept("unknown"),
      .own = kept("template"),
      .trusted_kinds = kept("trusted_kinds"),
      .said_kind = kept("said_kind"),
      .item_chars = size("item_chars"),
      .small = size("small"),
      .char_bytes = size("char_bytes"),
      .part_bytes = size("part_bytes"),
  };
}

template <typename T>
void bind_current(nb::module_& module, const char* name) {
  Current<T>::type = nb::type<T>();
  module.attr(name) = Current<T>::variable = checked(PyContextVar_New(name, nullptr)).release();
}

}  // namespace
}  // namespace tokenloom::chat

void tokenloom::bind_chat(nb::module_& module) {
  using namespace chat;
  nb::class_<Meter>(module, "Meter")
      .def(nb::init<size_t, size_t, size_t, double>())
      .def("tick", &Meter::tick)
      .def("spend", &Meter::spend)
      .def_ro("spent", &Meter::spent);
  nb::class_<Turns>(module, "Turns")
      .def(nb::init<nb::dict, nb::tuple>())
      .def_rw("turn", &Turns::turn, nb::arg().none())
      .def_ro("outer", &Turns::outer);
  bind_current<Meter>(module, "METER");
  bind_current<Turns>(module, "TURNS");
  module.def("set_tracing", set_tracing);
  module.def(
      "joined",
      [](nb::handle texts, nb::handle turn, bool is_generation) {
        return joined(to_tuple(texts), turn, is_generation);
      },
      nb::arg(), nb::arg().none(), nb::arg("is_generation") = false);
  bind_runs(module);
  bind_copier(module);
  bind_hooks(module);
  bind_shape(module);
  bind_short_json(module);
}
