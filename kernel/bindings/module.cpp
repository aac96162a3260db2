#include "base/errors.hpp"
#include "bindings/bindings.hpp"

namespace tokenloom {
namespace {

nb::handle add_exception(nb::module_& module, const char* name) {
  const std::string full_name = std::string("tokenloom._kernel.") + name;
  const nb::handle type = checked(PyErr_NewException(full_name.c_str(), nullptr, nullptr)).release();
  module.attr(name) = type;
  return type;
}

void bind_errors(nb::module_& module) {
  static const nb::handle malformed = add_exception(module, "Malformed");
  static const nb::handle failure = add_exception(module, "EncodeFailure");
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    static constexpr const char* kCauses[] = {
        "surrogate", "not_utf8", "unknown_character", "too_long", "no_second_text", "too_short", "stride"};
    try {
      std::rethrow_exception(thrown);
    } catch (const Malformed& error) {
      PyErr_SetObject(malformed.ptr(), nb::make_tuple(to_str(error.place), to_str(error.problem)).ptr());
    } catch (const EncodeFailure& error) {
      const nb::object position = error.position == kUnknownPosition ? nb::none() : nb::cast(error.position);
      PyErr_SetObject(failure.ptr(), nb::make_tuple(kCauses[error.cause], error.item, position).ptr());
    }
  });
}

}  // namespace
}  // namespace tokenloom

NB_MODULE(_kernel, module) {
  using namespace tokenloom;
  // Compiled tables are cached until the interpreter exits, which is no leak.
  nb::set_leak_warnings(false);
  bind_errors(module);
  bind_vocabulary(module);
  bind_decode(module);
  bind_jsonl(module);
  bind_arrays(module);
  bind_stages(module);
  bind_engine(module);
  bind_short_call(module);
  bind_offsets(module);
  bind_aligned(module);
  bind_training(module);
  bind_chat(module);
  guard_entries(module);
}
