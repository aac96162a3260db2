// The clock and the counts that a chat template is held to. The Python subclass acts where one is passed.
#pragma once

#include <chrono>

#include "bindings/chat/calls.hpp"

namespace tokenloom::chat {

class Meter {
 public:
  Meter(size_t max_chars, size_t max_bytes, size_t object_bytes, double seconds)
      : max_chars(max_chars),
        max_bytes_(max_bytes),
        object_bytes_(object_bytes),
        deadline_(now() + seconds) {}

  void tick() {
    if (now() > deadline_) deadline_ = nb::cast<double>(call_method(nb::find(this), "_seconds_left")) + now();
  }
  void allow(size_t chars) {
    if (chars > max_chars) call_method(nb::find(this), "allow", nb::int_(chars));
  }
  void spend(size_t bytes) {
    if ((spent += bytes + object_bytes_) > max_bytes_) call_method(nb::find(this), "_refuse_memory");
    tick();
  }

  const size_t max_chars;
  size_t spent = 0;

 private:
  static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  size_t max_bytes_, object_bytes_;
  double deadline_;
};

}  // namespace tokenloom::chat
