#include "base/vocabulary.hpp"

#include <algorithm>

#include "bindings/bindings.hpp"
#include "models/ranked_merges.hpp"

namespace tokenloom {

void bind_vocabulary(nb::module_& module) {
  module.attr("ID_BOUND") = kNoId;
  nb::class_<Vocabulary>(module, "Vocabulary")
      .def_static("from_object",
                  [](nb::handle json) { return Vocabulary::from_object(Borrowed(json).text()); })
      .def_static("from_scored",
                  [](nb::handle json) { return Vocabulary::from_scored(Borrowed(json).text()); })
      .def("set_scores",
           [](Vocabulary& self, nb::handle buffer) {
             const std::vector<double> scores = copied<double>(buffer);
             if (scores.size() != self.scores().size())
               throw nb::value_error("give one score for each entry");
             std::ranges::copy(scores, self.scores().begin());
           })
      .def("__len__", &Vocabulary::size)
      .def_prop_ro("id_bound", &Vocabulary::id_bound)
      .def_prop_ro("shares_ids", &Vocabulary::shares_ids)
      .def("id_of",
           [](const Vocabulary& self, nb::str token) -> nb::object {
             Py_ssize_t size = 0;
             const char* utf8 = PyUnicode_AsUTF8AndSize(token.ptr(), &size);
             // Half of a surrogate pair is in no vocabulary.
             if (!utf8) PyErr_Clear();
             const uint32_t id = utf8 ? self.find({utf8, static_cast<size_t>(size)}) : kNoId;
             return id == kNoId ? nb::none() : nb::cast(id);
           })
      .def("token_of", [](const Vocabulary& self,
                          uint32_t id) { return self.has(id) ? to_str(self.token(id)) : nb::none(); })
      .def("merges_of_ranks",
           [](const Vocabulary& self, nb::handle ranks) {
             nb::list pairs;
             for (const Merge merge : merges_of_ranks(self, Borrowed(ranks).items<double>())) {
               pairs.append(nb::make_tuple(to_str(self.token(merge.left)), to_str(self.token(merge.right))));
             }
             return pairs;
           })
      .def("to_dict", [](const Vocabulary& self) {
        nb::dict ids;
        self.for_each([&](std::string_view token, uint32_t id) { ids[to_str(token)] = id; });
        return ids;
      });
}

}  // namespace tokenloom
