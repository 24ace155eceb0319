#pragma once

#include <fmt/format.h>
#include <sys/types.h>

#include <algorithm>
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

// From now on SIGINT, SIGTERM and SIGHUP stop every supervised process, and leave it to the caller to save
// its results and exit. A second SIGINT ends the program at once.
void catch_interrupts();

// Loops that start cases must end once this is true.
bool interrupted();

// Becomes readable, and stays so, once interrupted() is true.
int interrupt_descriptor();

// Native stacks of other processes, taken through ptrace. They need no help from the process, so they work
// when its heap is broken or its locks are held. A stack that cannot be taken is one frame that says why.

Stack stack_of_thread(pid_t process, pid_t thread);

// Of every thread of every descendant. The descendants are left stopped.
std::vector<ThreadStack> freeze_and_take_stacks(pid_t ancestor);

// Keeps the first and the last half of `max_bytes` of a stream. Zero keeps all.
class CappedOutput {
 public:
  explicit CappedOutput(size_t max_bytes)
      : half_bytes_(max_bytes == 0 ? SIZE_MAX / 2 : (max_bytes + 1) / 2) {}

  void append(std::string_view bytes) {
    total_bytes_ += bytes.size();
    const size_t for_head = std::min(bytes.size(), half_bytes_ - head_.size());
    head_ += bytes.substr(0, for_head);
    tail_ += bytes.substr(for_head);
    // Trimming only at twice the size keeps the copying linear.
    if (tail_.size() > 2 * half_bytes_) tail_.erase(0, tail_.size() - half_bytes_);
  }

  // With a line that says how much was left out, if anything was.
  std::string text() const {
    if (total_bytes_ <= 2 * half_bytes_) return head_ + tail_;
    return fmt::format("{}\n[... {} bytes left out ...]\n{}", head_, total_bytes_ - 2 * half_bytes_,
                       tail_.substr(tail_.size() - half_bytes_));
  }

 private:
  const size_t half_bytes_;
  uint64_t total_bytes_ = 0;
  std::string head_;
  std::string tail_;
};

}  // namespace heapstress
