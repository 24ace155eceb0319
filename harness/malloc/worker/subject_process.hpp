#pragma once

#include <functional>
#include <memory>
#include <string>

extern "C" {
#include "harness/malloc/runtime/state.h"
}

namespace heapstress::subject {

struct Spec {
  std::string library;  // empty for glibc
  std::string function;
  struct settings settings {};
  double stall_seconds = 6;
  double longest_seconds = 0;
  uint64_t resident_limit_bytes = 0;
};

enum class Ending { kFinished, kCrashed, kExitedEarly, kStalled, kOverTime, kOverMemory };

struct Outcome {
  Ending ending = Ending::kFinished;
  int code = 0;  // the signal or the exit code
  std::shared_ptr<const subject_state> state;
};

using Observer = std::function<void(const subject_state& running, uint64_t resident_bytes)>;

// Runs a workload in a fresh process with the library preloaded, and calls `observe` as it goes. Throws a
// FileError if the library cannot be loaded or holds no allocator.
Outcome run(const Spec& spec, const Observer& observe);

uint64_t live_bytes(const subject_state& state);

}  // namespace heapstress::subject
