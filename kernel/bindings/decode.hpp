// What the bindings of decoding share.
#pragma once

#include "bindings/bindings.hpp"

namespace tokenloom {

inline constexpr uint64_t kNotAnId = UINT64_MAX;

inline uint64_t id_in(PyObject* item) {
  if (!PyLong_CheckExact(item)) [[unlikely]]
    return kNotAnId;
  // Reading an int of one digit in place saves a call that costs as much as decoding its token.
  auto* const number = reinterpret_cast<PyLongObject*>(item);
#if PY_VERSION_HEX >= 0x030C0000
  if (PyUnstable_Long_IsCompact(number)) return PyUnstable_Long_CompactValue(number);
#else
  if (Py_SIZE(item) == 1) return number->ob_digit[0];
#endif
  int overflow = 0;
  return PyLong_AsLongLongAndOverflow(item, &overflow);
}

void bind_decode_stream(nb::module_& module);

}  // namespace tokenloom
