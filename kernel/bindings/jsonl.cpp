#include "json/jsonl.hpp"

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"

namespace tokenloom {
namespace {

nb::object lift(nb::bytes lines, nb::bytes field) {
  const nb::object texts = checked(PyBytes_FromStringAndSize(nullptr, lines.size()));
  std::optional<LiftedTexts> lifted;
  {
    const GilRelease gil(true);
    lifted = lift_texts({lines.c_str(), lines.size()}, {field.c_str(), field.size()},
                        PyBytes_AS_STRING(texts.ptr()));
  }
  if (!lifted) return nb::none();
  return nb::make_tuple(texts, to_memoryview(std::move(lifted->bounds)),
                        to_memoryview(std::move(lifted->numbers)), lifted->line_count,
                        nb::bytes(lifted->skeleton.data(), lifted->skeleton.size()));
}

nb::object flatten(nb::bytes json, int place) {
  FlatRows flat = [&] {
    const GilRelease gil(true);
    return flatten_rows({json.c_str(), json.size()}, static_cast<Between>(place));
  }();
  return nb::make_tuple(nb::bytes(flat.lines.data(), flat.lines.size()),
                        to_memoryview(std::move(flat.numbers)), flat.used, flat.line_breaks,
                        static_cast<int>(flat.place), flat.problem);
}

}  // namespace

void bind_jsonl(nb::module_& module) {
  module.def("lift_texts", &lift);
  module.def("flatten_rows", &flatten);
}

}  // namespace tokenloom
