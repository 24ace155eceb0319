#include "harness/run/script_player.hpp"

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

void play_script(Mutator& mutator, Controller& controller) {
  while (playing.cursor < playing.script.size()) {
    const Operation& operation = playing.script[playing.cursor];
    if (operation.thread == controller.thread_index()) {
      ++playing.cursor;
      mutator.execute(operation);
    } else {
      controller.hand_over(operation.thread);
    }
  }
}

}  // namespace

Stressor script_player(Script script) {
  if (script.empty()) throw FileError("the script has no operations");
  Stressor player{.name = "script", .threads = 1, .run = play_script};
  for (const Operation& operation : script)
    player.threads = std::max<uint32_t>(player.threads, operation.thread + 1);
  playing.script = std::move(script);
  return player;
}

}  // namespace heapstress
