// Callers take turns at a table, and a list cannot change while it is read: their objects' locks, which are
// the GIL where there is one, are held throughout, and no Python code runs meanwhile.
#include "engine/decode.hpp"

#include <nanobind/stl/string.h>

#include <memory>

#include "bindings/decode.hpp"

namespace tokenloom {
namespace {

template <typename Integer>
bool decode_items(DecodeTable& table, const Py_buffer& view, bool skip_special, Buffer<char>& out) {
  const auto id_at = [items = static_cast<const char*>(view.buf), stride = view.strides[0]](Py_ssize_t at) {
    return static_cast<uint64_t>(load<Integer>(items + at * stride));
  };
  return view.itemsize == sizeof(Integer) && table.decode(view.shape[0], id_at, skip_special, out);
}

bool decode_array(DecodeTable& table, PyObject* ids, bool skip_special, Buffer<char>& out) {
  Py_buffer view;
  if (PyObject_GetBuffer(ids, &view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return false;
  }
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> releases(&view, PyBuffer_Release);
  if (view.ndim != 1 || !view.strides || !view.format || std::strlen(view.format) != 1) return false;
  switch (view.format[0]) {
    case 'H':
      return decode_items<uint16_t>(table, view, skip_special, out);
    case 'I':
      return decode_items<uint32_t>(table, view, skip_special, out);
    case 'i':
      return decode_items<int32_t>(table, view, skip_special, out);
    case 'l':
    case 'L':
    case 'q':
    case 'Q':
      return decode_items<uint64_t>(table, view, skip_special, out);
  }
  return false;
}

// None for whatever is not plainly valid. Python then converts it, or says what is wrong.
nb::object decode(nb::pointer_and_handle<DecodeTable> self, nb::handle ids, bool skip_special) {
  const nb::ft_object2_guard guard(self.h, ids);
  DecodeTable& table = *self.p;
  Buffer<char> out;
  out.room(256);
  bool done;
  if (PyList_Check(ids.ptr()) || PyTuple_Check(ids.ptr())) {
    const auto id_at = [items = PySequence_Fast_ITEMS(ids.ptr())](size_t at) { return id_in(items[at]); };
    done = table.decode(PySequence_Fast_GET_SIZE(ids.ptr()), id_at, skip_special, out);
  } else {
    done = decode_array(table, ids.ptr(), skip_special, out);
  }
  return done ? to_str({out.data(), out.size()}) : nb::none();
}

nb::list spell_all(DecodeTable& table) {
  nb::list all;
  for (uint64_t id = 0; id < table.id_bound(); ++id) {
    const std::string_view bytes = table.spelling(id);
    all.append(nb::bytes(bytes.data(), bytes.size()));
  }
  return all;
}

void make_table(DecodeTable* table, const Vocabulary& vocabulary, nb::list rules, nb::dict added,
                nb::iterable special) {
  std::vector<SpellingRule> rule_list;
  for (nb::handle rule : rules) {
    rule_list.push_back({nb::cast<SpellingRule::Action>(rule[0]), nb::cast<uint8_t>(rule[1]),
                         nb::cast<std::string>(rule[2]), nb::cast<std::string>(rule[3])});
    if (rule_list.back().action == SpellingRule::kReplace && rule_list.back().old.empty()) {
      throw nb::value_error("a rule replaces the empty string");
    }
  }
  std::unordered_map<uint32_t, AddedText> added_by_id(added.size());
  for (auto [id, text] : added) {
    added_by_id[nb::cast<uint32_t>(id)] = {nb::cast<std::string>(text[0]), nb::cast<bool>(text[1])};
  }
  std::unordered_set<std::string> special_tokens;
  for (nb::handle token : special) special_tokens.insert(nb::cast<std::string>(token));
  new (table)
      DecodeTable(vocabulary, std::move(rule_list), std::move(added_by_id), std::move(special_tokens));
}

}  // namespace

void bind_decode(nb::module_& module) {
  nb::enum_<SpellingRule::Action>(module, "SpellingAction")
      .value("REPLACE", SpellingRule::kReplace)
      .value("PREPEND", SpellingRule::kPrepend)
      .value("UNGLUE_OR_PREPEND", SpellingRule::kUnglueOrPrepend)
      .value("READ_BYTE", SpellingRule::kReadByte)
      .value("DECLINE_BYTE", SpellingRule::kDeclineByte)
      .value("MAP_BYTES", SpellingRule::kMapBytes);
  nb::class_<DecodeTable>(module, "DecodeTable")
      .def("__init__", make_table, nb::keep_alive<1, 2>())
      .def("decode", decode)
      .def("spell_all", spell_all, nb::lock_self());
  bind_decode_stream(module);
}

}  // namespace tokenloom
