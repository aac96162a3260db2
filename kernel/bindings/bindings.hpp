// What the binding files share. Python's headers are included in this folder only.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <span>
#include <string_view>
#include <vector>

namespace tokenloom {

namespace nb = nanobind;

// The memory of any contiguous Python buffer, for as long as this lives.
class Borrowed {
 public:
  explicit Borrowed(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE) != 0) throw nb::python_error();
  }
  Borrowed(const Borrowed&) = delete;
  ~Borrowed() { PyBuffer_Release(&view_); }

  std::string_view text() const {
    return {static_cast<const char*>(view_.buf), static_cast<size_t>(view_.len)};
  }
  template <typename T>
  std::span<const T> items() const {
    return {static_cast<const T*>(view_.buf), view_.len / sizeof(T)};
  }

 private:
  Py_buffer view_;
};

template <typename T>
std::vector<T> copied(nb::handle buffer) {
  const Borrowed borrowed(buffer);
  return {borrowed.items<T>().begin(), borrowed.items<T>().end()};
}

inline nb::object checked(PyObject* made) {
  if (!made) throw nb::python_error();
  return nb::steal(made);
}

// For a call into Python that may wait for the interpreter's lock. An interpreter that is exiting ends such a
// thread by unwinding its stack, which our frames would turn into an abort. So the thread sleeps instead.
template <typename Call>
auto or_sleep_at_exit(Call call) {
  try {
    return call();
  } catch (...) {
    for (;;) pause();
  }
}

inline nb::object to_str(std::string_view utf8) {
  return checked(PyUnicode_DecodeUTF8(utf8.data(), utf8.size(), "replace"));
}

void bind_decode(nb::module_& module);
void bind_vocabulary(nb::module_& module);
void bind_jsonl(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_stages(nb::module_& module);
void bind_engine(nb::module_& module);
void bind_short_call(nb::module_& module);
void bind_offsets(nb::module_& module);
void bind_aligned(nb::module_& module);
void bind_training(nb::module_& module);
void bind_chat(nb::module_& module);
// For the functions and classes that are bound by now.
void guard_entries(nb::handle scope);
// What that asks before each call, for an entry that does not go through nanobind.
bool has_thread_storage();

}  // namespace tokenloom
