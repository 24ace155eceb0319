#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "harness/base/units.hpp"
#include "harness/model/finding.hpp"

namespace heapstress {

constexpr int kChannelDescriptor = 3;

// A running process, as the reader of its channel sees it.
class RunningProcess {
 public:
  virtual void note_progress() = 0;  // restarts the clock of `stall_seconds`
  virtual void restart_timeout() = 0;
  virtual int id() const = 0;
  virtual Stack stack_of(int thread_id) = 0;
  virtual void stop() = 0;  // kills the tree; the ending is kStopped

 protected:
  ~RunningProcess() = default;
};

// Zero turns a limit off. Time for which the supervisor itself was suspended counts towards no timeout.
struct ProcessSpec {
  std::vector<std::string> argv;                   // argv[0] is looked up in PATH
  std::map<std::string, std::string> environment;  // set on top of what is inherited
  bool inherit_environment = true;
  std::filesystem::path folder;  // empty for the current one

  double timeout_seconds = 0;
  double stall_seconds = 0;                      // the longest time without note_progress()
  uint64_t stop_at_ns = 0;                       // by now_ns(); reaching it is no hang, and ends as kStopped
  uint64_t max_resident_bytes = 0;               // of the whole tree
  bool shares_memory_limit = false;              // with all other running processes that say so
  const std::atomic<bool>* cancelled = nullptr;  // once true, it ends as kStopped
  bool capture_stacks = true;
  bool stop_on_interrupt = true;  // false for what must clean up after Ctrl-C

  size_t max_output_bytes = 256 * kKiB;  // on each stream; the head and the tail are kept
  bool separate_errors = false;          // standard error goes to `errors`, not to `output`

  // These are called on the thread that called run_process.
  std::function<void(std::string_view bytes)> on_output;
  std::function<void(std::string_view line, RunningProcess&)> on_channel_line;  // from kChannelDescriptor
  std::function<void(RunningProcess&)> on_limit;  // after its stacks are taken, and before it is killed
};

enum class Ending {
  kExited,
  kSignaled,
  kTimedOut,
  kStalled,
  kOutOfMemory,  // passed `max_resident_bytes`
  kStopped,      // by Ctrl-C, `stop_at_ns` or stop()
};

struct ProcessResult {
  Ending ending = Ending::kExited;
  int exit_code = 0;
  int signal = 0;
  double seconds = 0;
  double seconds_since_progress = 0;
  double cpu_seconds = 0;
  uint64_t peak_resident_bytes = 0;
  std::string output;
  std::string errors;
  std::vector<ThreadStack> stacks;  // of every thread in the tree, when a limit ended it

  bool succeeded() const { return ending == Ending::kExited && exit_code == 0; }
};

// Runs a process with no input until it ends or passes a limit. None of its descendants outlives the call,
// or the calling process. Several threads may call at once. Throws a FileError if it cannot be started.
ProcessResult run_process(const ProcessSpec& spec);

// For a process that ended as kStopped.
std::string stop_reason(const ProcessSpec& spec);
std::string signal_name(int signal);  // "SIGSEGV"

}  // namespace heapstress
