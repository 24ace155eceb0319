#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "harness/model/allocator_info.hpp"
#include "harness/model/case_result.hpp"
#include "harness/model/case_spec.hpp"

namespace heapstress {

// How a case's worker is started and watched.
struct WorkerSetup {
  std::filesystem::path program;                   // empty for the installed worker of the case's kind
  std::map<std::string, std::string> environment;  // reaches the worker alone, so LD_PRELOAD is safe here
  std::filesystem::path working_folder;            // empty for the current one
  bool capture_stacks = true;                      // without them a crash or a hang costs no symbolizing
  uint64_t stop_at_ns = 0;                         // by now_ns(); a case cut short there is not-run

  std::function<void(const Counts&)> on_progress;
  std::function<void(std::string_view bytes)> on_output;
};

// Runs the case in a fresh worker process and gives the verdict. Several threads may call at once.
// - `case_folder` must exist. The paths of files and reproducers in the result are absolute.
// - A crash adds a finding of kind "crash", a hang "hang", too much resident memory "memory-limit", and an
//   exit before the end "early-exit". A case that Ctrl-C cut short is not-run, unless it had already failed.
// - A UsageError or FileError in the worker is thrown here, with its message.
// - Without `spec.timeout_seconds`, a case hangs when it runs far past `spec.seconds` or, if it has no such
//   bound, when its counts stop changing.
CaseResult run_case(const CaseSpec& spec, const std::filesystem::path& case_folder,
                    const WorkerSetup& setup = {});

// Asks a worker what a plugin (a bundled name or an absolute path) is. Throws a FileError if it cannot say.
AllocatorInfo describe_allocator(const std::string& allocator);

}  // namespace heapstress
