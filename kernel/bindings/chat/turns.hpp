// The turn that a template is at, in each of its loops. The Python subclass decides what a dict means.
#pragma once

#include <algorithm>

#include "bindings/chat/calls.hpp"

namespace tokenloom::chat {

struct Turns {
  // By the `id` of a message.
  nb::dict turn_of;
  // A dict that has none of these is no copy of a message.
  nb::tuple message_keys;
  nb::object turn = nb::none();
  std::vector<nb::object> outer = {};

  void enter_loop() { outer.push_back(turn); }

  void leave_loop() {
    turn = turn_before_loop();
    outer.pop_back();
  }

  void step(nb::handle item) {
    turn = turn_before_loop();
    if (!PyTuple_CheckExact(item.ptr())) return look_at(item);
    for (Py_ssize_t at = 0; at < std::min<Py_ssize_t>(2, PyTuple_GET_SIZE(item.ptr())); ++at)
      look_at(PyTuple_GET_ITEM(item.ptr(), at));
  }

  // The first message that a step names is the one it writes. Later ones it only looks at.
  void look_at(nb::handle item) {
    if (!PyDict_CheckExact(item.ptr()) || !turn.is(turn_before_loop())) return;
    const nb::handle own = find(turn_of, id_of(item));
    if (own && turn.is_none())
      turn = nb::borrow(own);
    else if (own)
      call_method(nb::find(this), "_visit_inside", nb::object(turn), own);
    else if (turn.is_none() && has_message_key(item))
      turn = call_method(nb::find(this), "_turn_of_copy", item);
  }

 private:
  // Throws outside a loop.
  const nb::object& turn_before_loop() const { return outer.at(outer.size() - 1); }

  bool has_message_key(nb::handle item) const {
    for (const nb::handle key : message_keys)
      if (find(item, key)) return true;
    return false;
  }
};

}  // namespace tokenloom::chat
