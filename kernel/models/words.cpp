// WordPiece and WordLevel.
#include "base/trie.hpp"
#include "models/model.hpp"

namespace tokenloom {
namespace {

class WordLevel : public Model {
 public:
  WordLevel(std::shared_ptr<const Vocabulary> vocabulary, std::string unknown, Hidden hidden,
            std::string prefix = "")
      : Model(std::move(vocabulary), std::move(hidden)),
        unknown_(std::move(unknown)),
        prefix_(std::move(prefix)),
        unknown_id_(vocabulary_->find(unknown_)) {}

 protected:
  void encode(const Job& job) const override {
    const uint32_t id = find_visible(job.piece.view());
    id == kNoId ? emit_unknown(job, 0) : job.emit(id, 0, job.piece.size);
  }

  void emit_unknown(const Job& job, uint32_t stuck_at) const {
    if (unknown_id_ == kNoId) job.fail_at(stuck_at);
    job.emit(unknown_id_, 0, job.piece.size);
  }

  std::string spelling(uint32_t id, std::string_view covered, bool starts_piece) const override {
    if (!vocabulary_->shares_ids()) return {};
    const std::string token = (starts_piece ? "" : prefix_) + std::string(covered);
    return vocabulary_->find(token) == id ? token : unknown_;
  }

  std::string unknown_, prefix_;
  uint32_t unknown_id_;
};

class WordPiece final : public WordLevel {
 public:
  WordPiece(std::shared_ptr<const Vocabulary> vocabulary, std::string unknown, std::string prefix,
            uint64_t most_chars, Hidden hidden)
      : WordLevel(std::move(vocabulary), std::move(unknown), std::move(hidden), std::move(prefix)),
        trie_(trie_of_visible()),
        after_prefix_(trie_.root()),
        most_chars_(most_chars) {
    if (!std::ranges::all_of(prefix_, [&](uint8_t byte) { return trie_.step(after_prefix_, byte); }))
      after_prefix_ = {};
  }

 private:
  void encode(const Job& job) const override {
    const Piece& piece = job.piece;
    if (piece.size > most_chars_ && utf8::count(piece.text, piece.size) > most_chars_)
      return emit_unknown(job, 0);
    const size_t first_id = job.run.ids->size();
    for (uint32_t at = 0; at < piece.size;) {
      const auto [id, size] =
          trie_.longest(at ? after_prefix_ : trie_.root(), piece.text + at, piece.size - at);
      if (!size) {
        job.run.ids->truncate(first_id);
        if (job.spans) job.spans->clear();
        return emit_unknown(job, at);
      }
      job.emit(id, at, at + size);
      job.run.tick();
      at += size;
    }
  }

  Trie trie_;
  Trie::Node after_prefix_;
  uint64_t most_chars_;
};

}  // namespace

std::shared_ptr<Model> make_word_level(std::shared_ptr<const Vocabulary> vocabulary, std::string unknown,
                                       Hidden hidden) {
  return std::make_shared<WordLevel>(std::move(vocabulary), std::move(unknown), std::move(hidden));
}

std::shared_ptr<Model> make_word_piece(std::shared_ptr<const Vocabulary> vocabulary, std::string unknown,
                                       std::string prefix, uint64_t most_chars, Hidden hidden) {
  return std::make_shared<WordPiece>(std::move(vocabulary), std::move(unknown), std::move(prefix), most_chars,
                                     std::move(hidden));
}

}  // namespace tokenloom
