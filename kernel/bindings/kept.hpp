// Immutable objects that all threads share, for the life of the process.
#pragma once

#include "bindings/bindings.hpp"

namespace tokenloom {

// For a new object that is never freed. Without a GIL, threads would fight over its reference count.
inline PyObject* immortal(PyObject* object) {
#ifdef Py_GIL_DISABLED
  Py_SET_REFCNT(object, Py_ssize_t{UINT32_MAX} + 1);
#endif
  return object;
}

// Made on first use. Threads that race for it make one each, and either will do.
class Kept {
 public:
  template <typename Make>
  PyObject* new_reference(Make make) {
    PyObject* object = __atomic_load_n(&object_, kOrder);
    if (!object) [[unlikely]]
      __atomic_store_n(&object_, object = immortal(make()), __ATOMIC_RELEASE);
    return Py_NewRef(object);
  }
  void prefetch() const { __builtin_prefetch(__atomic_load_n(&object_, __ATOMIC_RELAXED)); }

 private:
#ifdef Py_GIL_DISABLED
  static constexpr int kOrder = __ATOMIC_ACQUIRE;
#else
  static constexpr int kOrder = __ATOMIC_RELAXED;
#endif
  // Not a std::atomic, whose constructor would keep a static table from being mere zeroed pages.
  PyObject* object_;
};

}  // namespace tokenloom
