// The one part of the runtime that must be C++: a call to operator new with a handler, and what it throws.
#include <new>

extern "C" {
#include "harness/malloc/runtime/checks.h"
}

namespace {

int handler_calls;

std::new_handler handler_function(int handler) {
  switch (handler) {
    case HANDLER_GIVES_UP:
      return [] {
        if (++handler_calls == HANDLER_CALLS) std::set_new_handler(nullptr);
      };
    case HANDLER_THROWS:
      return [] {
        ++handler_calls;
        throw std::bad_alloc();
      };
    default:
      return [] {
        ++handler_calls;
        remove_address_limit();
        std::set_new_handler(nullptr);
      };
  }
}

}  // namespace

new_outcome call_new(const call* call, step* step) {
  new_outcome outcome{};
  if (call->handler != NO_HANDLER) {
    handler_calls = 0;
    std::set_new_handler(handler_function(call->handler));
  }
  try {
    outcome.start = reinterpret_cast<void*>(invoke(call, nullptr, nullptr, step));
  } catch (const std::bad_alloc&) {
    outcome.thrown = BAD_ALLOC;
  } catch (...) {
    outcome.thrown = OTHER_EXCEPTION;
  }
  self->activity = IDLE;
  if (call->handler != NO_HANDLER) {
    std::set_new_handler(nullptr);
    outcome.handler_calls = handler_calls;
  }
  return outcome;
}
