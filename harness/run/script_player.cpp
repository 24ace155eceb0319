#include "harness/run/script_player.hpp"

#include <algorithm>

#include "harness/base/errors.hpp"
#include "harness/mutator/mutator.hpp"
#include "harness/run/controller.hpp"

namespace heapstress {
namespace {

// Threads take turns, so they share the cursor without a lock.
struct {
  Script script;
  size_t cursor = 0;
} playing;

// To the end of the script, or as a guest to the operation that ends it.
void play(Mutator& mutator, Controller& controller, bool is_guest) {
  while (playing.cursor < playing.script.size()) {
    const Operation& operation = playing.script[playing.cursor];
    if (operation.thread != controller.thread_index()) {
      controller.hand_over(operation.thread);
      continue;
    }
    ++playing.cursor;
    mutator.execute(operation);
    if (is_guest && operation.code == OpCode::kDetach) return;
    if (!is_guest && operation.code == OpCode::kAttach) {
      mutator.run_as_guest([&] { play(mutator, controller, true); });
    }
  }
}

}  // namespace

Stressor script_player(Script script) {
  if (script.empty()) throw FileError("the script has no operations");
  playing.script = std::move(script);
  return {.name = "script",
          .threads = thread_count(playing.script),
          .starts_threads =
              [](const auto& /*options*/) {
                return std::ranges::count(playing.script, OpCode::kAttach, &Operation::code) > 0;
              },
          .run = [](Mutator& mutator, Controller& controller) { play(mutator, controller, false); }};
}

}  // namespace heapstress
