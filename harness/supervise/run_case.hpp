#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <string>

#include "harness/base/text.hpp"
#include "harness/model/case_result.hpp"
#include "harness/model/case_spec.hpp"
#include "harness/model/catalogue.hpp"
#include "harness/supervise/process.hpp"

namespace heapstress {

// Multiplies each time limit that the user did not give.
constexpr double kSlowdownUnderWrapper = 50;

// How a case's worker is started and watched.
struct WorkerSetup {
  Arguments wrapper;                     // a command, such as valgrind's, that the worker runs under
  std::string preload;                   // a sanitizer's runtime that the allocator needs
  bool runs_exit_handlers = false;       // in which a build for gcov writes its counts
  std::filesystem::path working_folder;  // empty for the current one
  bool capture_stacks = true;            // without them a crash or a hang costs no symbolizing
  // A case that either of these cuts short is not-run.
  uint64_t stop_at_ns = 0;  // by now_ns()
  const std::atomic<bool>* cancelled = nullptr;

  std::function<void(const Counts&)> on_progress;
  std::function<void(std::string_view bytes)> on_output;
  // At the first fault, crash or hang, while the worker is still there. It is killed afterwards.
  std::function<void(const Finding&, RunningProcess&)> at_finding;
};

// Runs the case in a fresh worker process and gives the verdict. Commands go through Campaign::run_case.
// - `case_folder` must exist. The paths of files and reproducers in the result are absolute.
// - A UsageError or FileError in the worker is thrown here, with its message.
// - What ends a case from outside, and a default limit that the allocator is not to blame for, leave it
//   not-run.
CaseResult supervise_worker(CaseSpec spec, const std::filesystem::path& case_folder,
                            const WorkerSetup& setup);

// Both ask a worker, and throw a FileError if it cannot say.
AllocatorInfo ask_for_plugin(const CaseSpec& spec, const WorkerSetup& setup);
Catalogue ask_for_catalogue(const Arguments& extensions);

// Has the kernel end a waiting worker with a core file, wherever this machine puts those.
void dump_core(RunningProcess& worker);

}  // namespace heapstress
