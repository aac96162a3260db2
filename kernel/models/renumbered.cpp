// One model cuts the text, and another vocabulary numbers what it cut.
#include "models/model.hpp"

namespace tokenloom {

class Renumbered final : public Model {
 public:
  Renumbered(std::shared_ptr<const Vocabulary> vocabulary, std::shared_ptr<const Model> inner,
             Renumbering ids, uint32_t unknown_id, Hidden hidden)
      : Model(std::move(vocabulary), std::move(hidden)),
        inner_(std::move(inner)),
        ids_(std::move(ids)),
        unknown_id_(unknown_id) {}

 private:
  // With spans the inner model puts no word off, so its ids are there at once.
  void encode(const Job& job) const override {
    Buffer<uint32_t>& ids = *job.run.ids;
    const size_t first = ids.size();
    Buffer<Span>& spans = job.scratch.spans;
    spans.clear();
    inner_->encode({job.piece, job.run, job.scratch, &spans});
    const size_t count = spans.size();
    uint32_t* const cut = job.scratch.words.reset(3 * count);
    for (size_t index = 0; index < count; ++index) {
      cut[3 * index] = ids[first + index];
      cut[3 * index + 1] = spans[index].start;
      cut[3 * index + 2] = spans[index].end;
    }
    ids.truncate(first);
    spans.clear();
    for (const uint32_t* token = cut; token != cut + 3 * count; token += 3)
      emit(job, token[0], token[1], token[2]);
  }

  void emit(const Job& job, uint32_t inner_id, uint32_t start, uint32_t end) const {
    if (inner_id < ids_.size() && !ids_[inner_id].empty()) {
      for (const uint32_t id : ids_[inner_id]) job.emit(is_hidden(id) ? unknown_id_ : id, start, end);
      return;
    }
    const uint32_t id = find_visible(job.piece.view().substr(start, end - start));
    job.emit(id == kNoId ? unknown_id_ : id, start, end);
  }

  bool starts_word(std::string_view covered) const override { return inner_->starts_word(covered); }

  std::shared_ptr<const Model> inner_;
  Renumbering ids_;
  uint32_t unknown_id_;
};

std::shared_ptr<Model> make_renumbered(std::shared_ptr<const Vocabulary> vocabulary,
                                       std::shared_ptr<const Model> inner, Renumbering ids,
                                       uint32_t unknown_id, Hidden hidden) {
  return std::make_shared<Renumbered>(std::move(vocabulary), std::move(inner), std::move(ids), unknown_id,
                                      std::move(hidden));
}

}  // namespace tokenloom
