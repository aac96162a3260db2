// Python's texts as the kernel's, without copying them.
#pragma once

#include <deque>
#include <optional>

#include "base/text.hpp"
#include "bindings/bindings.hpp"

namespace tokenloom {

// Below this, giving up the interpreter's lock and taking it again costs more than it lets others do.
inline constexpr size_t kShortText = 2048;

inline bool is_long(std::span<const Text> texts) {
  size_t length = 0;
  return std::ranges::any_of(texts,
                             [&](const Text& text) { return (length += text.length + 1) > kShortText; });
}

// Nothing for an object that is neither str nor bytes.
inline std::optional<Text> text_of(PyObject* object) {
  if (PyBytes_Check(object))
    return Text{PyBytes_AS_STRING(object), static_cast<size_t>(PyBytes_GET_SIZE(object)), Text::kUtf8};
  if (!PyUnicode_Check(object)) return std::nullopt;
#if PY_VERSION_HEX < 0x030C0000
  if (PyUnicode_READY(object) != 0) throw nb::python_error();
#endif
  const int width = PyUnicode_KIND(object);
  const Text::Form form = PyUnicode_IS_ASCII(object) ? Text::kAscii
                          : width == 1               ? Text::kLatin1
                          : width == 2               ? Text::kUcs2
                                                     : Text::kUcs4;
  return Text{PyUnicode_DATA(object), static_cast<size_t>(PyUnicode_GET_LENGTH(object)), form};
}

// The texts of a batch, with whatever keeps them alive while the interpreter's lock is released.
class Texts {
 public:
  Texts() = default;
  Texts(const Texts&) = delete;

  // Adds nothing and returns false unless all are str or bytes.
  bool add_objects(nb::tuple objects) {
    const size_t first = texts_.size();
    for (const nb::handle object : objects) {
      const auto text = text_of(object.ptr());
      if (!text) return texts_.resize(first), false;
      texts_.push_back(*text);
    }
    tuples_.push_back(std::move(objects));
    return true;
  }

  // `count` texts of UTF-8 that lie end to end, as in an Arrow array.
  template <typename Offset>
  void add_packed(nb::handle data, nb::handle offsets, size_t first, size_t count) {
    const std::string_view bytes = buffers_.emplace_back(data).text();
    const Borrowed borrowed(offsets);
    const auto bounds = borrowed.items<Offset>();
    for (size_t index = first; index < first + count; ++index) {
      if (index + 1 >= bounds.size() || bounds[index] > bounds[index + 1] ||
          bounds[index + 1] > bytes.size()) {
        throw nb::value_error("the offsets of the Arrow array lead outside its data");
      }
      texts_.push_back({bytes.data() + bounds[index], bounds[index + 1] - bounds[index], Text::kUtf8});
    }
  }

  std::span<const Text> all() const { return texts_; }
  nb::object item(size_t index) const {
    const auto [data, length, form] = texts_.at(index);
    if (form == Text::kUtf8) return nb::bytes(data, length);
    return checked(PyUnicode_FromKindAndData(form == Text::kUcs4   ? 4
                                             : form == Text::kUcs2 ? 2
                                                                   : 1,
                                             data, length));
  }
  // Turns all first texts followed by all second texts into one pair after the other.
  void interleave() {
    const std::vector<Text> halves = texts_;
    for (size_t index = 0; index < halves.size(); ++index)
      texts_[index] = halves[index / 2 + index % 2 * (halves.size() / 2)];
  }

 private:
  std::vector<Text> texts_;
  std::vector<nb::tuple> tuples_;
  std::deque<Borrowed> buffers_;
};

}  // namespace tokenloom
