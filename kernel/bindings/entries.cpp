// A thread's first call claims its thread-local storage, or raises MemoryError. Throwing needs that storage
// too, so the check cannot be in a bound function. It comes before nanobind, in the slot that Python calls.
#include <pthread.h>

#include <array>
#include <cstdlib>

#include "base/thread_pool.hpp"
#include "bindings/bindings.hpp"

namespace tokenloom {
namespace {

pthread_key_t has_storage;

bool claims_storage() {
  void* volatile room = std::malloc(64 << 10);
  if (!room) return false;
  std::free(room);
  claim_thread_storage();
  return pthread_setspecific(has_storage, &has_storage) == 0;
}

// nanobind has a few dispatchers, for functions of different shapes.
constexpr size_t kMostDispatchers = 8;
std::array<vectorcallfunc, kMostDispatchers> dispatchers;

template <size_t kIndex>
PyObject* enter(PyObject* function, PyObject* const* arguments, size_t count, PyObject* names) {
  if (!has_thread_storage()) return PyErr_NoMemory();
  return dispatchers[kIndex](function, arguments, count, names);
}

constexpr auto kEntries = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array{&enter<kIndex>...};
}(std::make_index_sequence<kMostDispatchers>());

void guard(nb::handle object) {
  const PyTypeObject* const type = Py_TYPE(object.ptr());
  if (type == &PyProperty_Type) return guard(nb::getattr(object, "fget"));
  if (!std::string_view(type->tp_name).starts_with("nanobind.") || !PyVectorcall_Function(object.ptr()))
    return;
  auto& slot =
      *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(object.ptr()) + type->tp_vectorcall_offset);
  for (size_t index = 0; index < kMostDispatchers; ++index) {
    if (!dispatchers[index]) dispatchers[index] = slot;
    if (dispatchers[index] == slot) return void(slot = kEntries[index]);
  }
}

}  // namespace

bool has_thread_storage() { return pthread_getspecific(has_storage) || claims_storage(); }

void guard_entries(nb::handle scope) {
  static const int error = pthread_key_create(&has_storage, nullptr);
  if (error) return;
  for (const nb::handle member : scope.attr("__dict__").attr("values")())
    nb::type_check(member) ? guard_entries(member) : guard(member);
}

}  // namespace tokenloom
