#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#include "harness/model/case_result.hpp"
#include "harness/run/scheduler.hpp"

namespace heapstress {

// How a run ends. The first failure, skip or error decides it and stops the other threads; what they would
// report after that is a consequence, and is dropped.
class CaseOutcome {
 public:
  enum class State { kRunning, kCompleted, kCutShort };

  CaseOutcome(CaseReporter& reporter, std::atomic<uint32_t>& attention)
      : reporter_(reporter), attention_(attention) {}

  // True for the first caller only, which must go on to call cut_short.
  bool claim() {
    const std::lock_guard lock(mutex_);
    if (state_ != State::kRunning) return false;
    attention_ |= kAttendEnd;
    return !std::exchange(claimed_, true);
  }

  void cut_short(const std::exception_ptr& error = nullptr) {
    const std::lock_guard lock(mutex_);
    state_ = State::kCutShort;
    error_ = error;
    changed_.notify_all();
  }

  // Every thread has left the plugin.
  void complete() {
    const std::lock_guard lock(mutex_);
    if (claimed_) return;
    state_ = State::kCompleted;
    changed_.notify_all();
  }

  // From a checker, on any thread.
  void report(const Finding& finding) {
    if (finding.grade != Grade::kNote && claim()) {
      reporter_.add_finding(finding);
      return cut_short();
    }
    const std::lock_guard lock(mutex_);
    if (!claimed_) reporter_.add_finding(finding);
  }

  // The workload could not bring its situation about, which is no fault of the allocator. The run goes on to
  // its last checks, unless the caller has claimed it.
  void leave_untested(const std::string& reason) { reporter_.leave_untested(reason); }

  State wait_for(std::chrono::nanoseconds longest) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, longest, [&] { return state_ != State::kRunning; });
    return state_;
  }

  void rethrow_error() const {
    if (error_) std::rethrow_exception(error_);
  }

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
