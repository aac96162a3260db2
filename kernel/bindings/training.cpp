// Counting pieces, and the inner loops of the trainers.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>

#include "bindings/arrays.hpp"
#include "training/bpe_trainer.hpp"
#include "training/counter.hpp"
#include "training/forward_backward.hpp"

namespace tokenloom {
namespace {

template <typename T>
using Array = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <typename T>
std::span<T> items(const Array<T>& array) {
  return {array.data(), array.size()};
}

PackedTexts packed(const nb::bytes& text, const Array<const int64_t>& bounds) {
  return {{text.c_str(), text.size()}, items(bounds)};
}

nb::tuple list_pieces(const Counter& counter) {
  const nb::object text = checked(PyBytes_FromStringAndSize(nullptr, counter.pieces_and_bytes().second));
  Buffer<int64_t> bounds, counts;
  bounds.push(0);
  counter.for_each([&](std::string_view piece, uint64_t count) {
    bounds.push(bounds.end()[-1] +
                piece.copy(PyBytes_AS_STRING(text.ptr()) + bounds.end()[-1], piece.size()));
    counts.push(count);
  });
  return nb::make_tuple(text, to_memoryview(std::move(bounds)), to_memoryview(std::move(counts)));
}

uint64_t covered_bytes(const Counter& counter) {
  uint64_t bytes = 0;
  counter.for_each([&](std::string_view piece, uint64_t count) { bytes += piece.size() * count; });
  return bytes;
}

// Among equal counts a hash decides, which favours no script and is the same for any number of threads.
void copy_commonest(const Counter& counter, Counter& target, int64_t bytes, int64_t overhead) {
  std::vector<std::tuple<uint64_t, uint64_t, std::string_view>> ranked;
  counter.for_each([&](std::string_view piece, uint64_t count) {
    ranked.emplace_back(count, hash_bytes(utf8::bytes(piece), piece.size()), piece);
  });
  std::ranges::sort(ranked, std::greater());
  for (const auto& [count, hash, piece] : ranked) {
    const int64_t cost = piece.size() + overhead;
    if (cost <= bytes) target.add(piece, count), bytes -= cost;
  }
}

}  // namespace

void bind_training(nb::module_& module) {
  nb::class_<Counter, Model>(module, "Counter")
      .def(nb::init<std::shared_ptr<const Vocabulary>, uint32_t>())
      .def("tally", [](Counter& self, nb::handle ids) { return self.tally(Borrowed(ids).items<uint32_t>()); })
      .def("pieces_and_bytes", &Counter::pieces_and_bytes)
      .def("covered_bytes", covered_bytes)
      .def("copy_commonest", copy_commonest)
      .def("pieces", list_pieces);
  nb::class_<BpeTrainer>(module, "BpeTrainer")
      .def("__init__",
           [](BpeTrainer* self, nb::handle symbols, nb::handle bounds, nb::handle counts,
              uint32_t symbol_count) {
             new (self) BpeTrainer(Borrowed(symbols).items<uint32_t>(), Borrowed(bounds).items<int64_t>(),
                                   Borrowed(counts).items<int64_t>(), symbol_count, [] {
                                     if (PyErr_CheckSignals() != 0) throw nb::python_error();
                                   });
           })
      .def("offer", &BpeTrainer::offer)
      .def("merge", &BpeTrainer::merge);
  module.attr("USE_UNIT") = ForwardBackward::kUnit;
  nb::class_<ForwardBackward>(module, "ForwardBackward")
      .def("__init__", [](ForwardBackward* self, nb::bytes text,
                          Array<const int64_t> bounds) { new (self) ForwardBackward(packed(text, bounds)); })
      .def("expect",
           [](const ForwardBackward& self, Array<const double> chances, nb::bytes text,
              Array<const int64_t> bounds, Array<const int64_t> counts, size_t threads, Array<int64_t> uses) {
             const PackedTexts pieces = packed(text, bounds);
             const nb::gil_scoped_release gil;
             self.expect(items(chances), pieces, items(counts), threads, items(uses));
           })
      .def("split_lengths", [](const ForwardBackward& self, Array<const double> chances, nb::bytes text,
                               Array<const int64_t> bounds, Array<double> lengths) {
        self.split_lengths(items(chances), packed(text, bounds), items(lengths));
      });
}

}  // namespace tokenloom
