#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "harness/model/finding.hpp"
#include "harness/supervise/descriptor.hpp"

extern "C" {
#include "harness/malloc/runtime/shared_state.h"
}

namespace heapstress::malloc_worker {

using Steps = std::vector<step>;
using Environment = std::map<std::string, std::string>;

// The library under test, and what a process needs in order to run on it.
struct Library {
  Library(const std::string& allocator, Environment users_environment);

  // With `name` for the library's path, which LD_PRELOAD may be unable to hold.
  Environment environment(const std::string& name) const;

  std::string path;               // empty for glibc
  std::string loadable_path;      // the same without spaces or colons, for as long as this process lives
  std::string sanitizer_runtime;  // if one must be loaded first
  Environment variables;          // the user's
};

struct HostSpec {
  const Library* library = nullptr;
  std::string workload;
  std::string extension;  // the file that holds it, if it is a user's
  struct settings settings {};
  Steps script;         // for the workload `script`
  std::string command;  // of its RUN_PROGRAM

  double stall_seconds = 6;
  double forked_stall_seconds = 2;  // the child of a threaded process has only a few small calls to make
  uint64_t resident_limit_bytes = 0;
  bool takes_stacks = true;
};

enum class HostEnding { kFinished, kCrashed, kExitedEarly, kStalled, kOverMemory, kKilledFromOutside };

struct Outcome {
  HostEnding ending = HostEnding::kFinished;
  int code = 0;        // the signal or the exit code
  double seconds = 0;  // of processor time and stalls, so not of waiting for a core
  std::string errors;  // the end of what it wrote to standard error
  std::vector<ThreadStack> stacks;
  std::shared_ptr<shared_state> state;
  Descriptor state_file;

  Steps final_trace() const;
  Steps trace_until(const sighting& sighting) const;
};

// Called at short intervals.
using Observer = std::function<void(const shared_state& running, uint64_t resident_bytes)>;

// Runs a workload in a fresh process on the library. Throws a FileError if that cannot be loaded or holds no
// allocator.
Outcome run_host(const HostSpec& spec, const Observer& observe);

uint64_t live_bytes(const shared_state& state);

}  // namespace heapstress::malloc_worker
