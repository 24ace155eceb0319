#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>

#include "harness/model/case_reporter.hpp"

namespace heapstress {

// How a run ends. The first failure, skip or error decides it and stops the other threads; what they would
// report after that is a consequence, and is dropped.
class CaseOutcome {
 public:
  enum class State { kRunning, kCompleted, kCutShort };

  CaseOutcome(CaseReporter& reporter, std::atomic<uint32_t>& attention)
      : reporter_(reporter), attention_(attention) {}

  // True for the first caller only, which must go on to call cut_short.
  bool claim();
  void cut_short(const std::exception_ptr& error = nullptr);
  // Every thread has left the plugin.
  void complete();
  // From a checker, on any thread.
  void report(const Finding& finding);
  // The workload could not bring its situation about, which is no fault of the allocator. The run goes on to
  // its last checks, unless the caller has claimed it.
  void leave_untested(const std::string& reason) { reporter_.leave_untested(reason); }

  State wait_for(std::chrono::nanoseconds longest);
  void rethrow_error() const;

 private:
  CaseReporter& reporter_;
  std::atomic<uint32_t>& attention_;
  std::mutex mutex_;
  std::condition_variable changed_;
  State state_ = State::kRunning;
  bool claimed_ = false;
  std::exception_ptr error_;
};

}  // namespace heapstress
