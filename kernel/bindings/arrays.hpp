// Results as Python objects.
#pragma once

#include "base/buffer.hpp"
#include "bindings/bindings.hpp"

namespace tokenloom {

// A read-only memoryview of format "I" or "q" that owns the buffer, so that neither numpy nor a copy is
// needed.
nb::object to_memoryview(Buffer<uint32_t> items);
nb::object to_memoryview(Buffer<int64_t> items);

nb::object to_list(std::span<const uint32_t> ids);

// Lists of ids are made of ints that already exist.
PyObject* new_int(uint32_t value);

}  // namespace tokenloom
