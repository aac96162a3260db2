#include "bindings/arrays.hpp"

#include <algorithm>

#include "bindings/kept.hpp"

namespace tokenloom {
namespace {

constexpr uint32_t kMostKeptInts = 1 << 20;
Kept kept_ints[kMostKeptInts];

struct Memory {
  Buffer<uint32_t> words;
  Buffer<int64_t> longs;
};

int export_memory(PyObject* self, Py_buffer* view, int flags) {
  const Memory& memory = *nb::inst_ptr<Memory>(self);
  const auto bytes =
      memory.words.data() ? std::as_bytes(memory.words.view()) : std::as_bytes(memory.longs.view());
  return PyBuffer_FillInfo(view, self, const_cast<std::byte*>(bytes.data()), bytes.size(), true, flags);
}

nb::object view_of(Memory memory, const char* format) {
  return checked(PyMemoryView_FromObject(nb::cast(std::move(memory)).ptr())).attr("cast")(format);
}

nb::object to_lists(nb::handle flat, nb::handle row_bounds) {
  const Borrowed held_ids(flat), held_bounds(row_bounds);
  const auto ids = held_ids.items<uint32_t>();
  const auto bounds = held_bounds.items<uint64_t>();
  if (bounds.empty() || bounds.back() > ids.size() || !std::ranges::is_sorted(bounds))
    throw nb::index_error();
  nb::object rows = checked(PyList_New(bounds.size() - 1));
  for (size_t row = 0; row + 1 < bounds.size(); ++row) {
    nb::object list = to_list(ids.subspan(bounds[row], bounds[row + 1] - bounds[row]));
    PyList_SET_ITEM(rows.ptr(), row, list.release().ptr());
  }
  return rows;
}

}  // namespace

nb::object to_memoryview(Buffer<uint32_t> items) {
  items.room(0);
  return view_of({std::move(items), {}}, "I");
}

nb::object to_memoryview(Buffer<int64_t> items) {
  items.room(0);
  return view_of({{}, std::move(items)}, "q");
}

PyObject* new_int(uint32_t value) {
  const auto make = [value] { return checked(PyLong_FromUnsignedLong(value)).release().ptr(); };
  return value < kMostKeptInts ? kept_ints[value].new_reference(make) : make();
}

nb::object to_list(std::span<const uint32_t> ids) {
  // Each int is two reads from far apart in memory, which are asked for well before they are needed.
  constexpr size_t kAtOnce = 64;
  nb::object list = checked(PyList_New(ids.size()));
  for (size_t done = 0; done < ids.size();) {
    const auto some = ids.subspan(done, std::min(kAtOnce, ids.size() - done));
    for (const uint32_t id : some) kept_ints[id % kMostKeptInts].prefetch();
    for (const uint32_t id : some) PyList_SET_ITEM(list.ptr(), done++, new_int(id));
  }
  return list;
}

void bind_arrays(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(export_memory)},
                                      {0, nullptr}};
  nb::class_<Memory>(module, "Memory", nb::type_slots(slots));
  module.def("to_list", [](nb::handle ids) { return to_list(Borrowed(ids).items<uint32_t>()); });
  module.def("to_lists", to_lists);
}

}  // namespace tokenloom
