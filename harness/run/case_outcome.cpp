#include "harness/run/case_outcome.hpp"

#include <utility>

#include "harness/run/scheduler.hpp"

namespace heapstress {

bool CaseOutcome::claim() {
  const std::lock_guard lock(mutex_);
  if (state_ != State::kRunning) return false;
  attention_ |= kAttendEnd;
  return !std::exchange(claimed_, true);
}

void CaseOutcome::cut_short(const std::exception_ptr& error) {
  const std::lock_guard lock(mutex_);
  state_ = State::kCutShort;
  error_ = error;
  changed_.notify_all();
}

void CaseOutcome::complete() {
  const std::lock_guard lock(mutex_);
  if (claimed_) return;
  state_ = State::kCompleted;
  changed_.notify_all();
}

void CaseOutcome::report(const Finding& finding) {
  if (finding.grade != Grade::kNote && claim()) {
    reporter_.add_finding(finding);
    return cut_short();
  }
  const std::lock_guard lock(mutex_);
  if (!claimed_) reporter_.add_finding(finding);
}

CaseOutcome::State CaseOutcome::wait_for(std::chrono::nanoseconds longest) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, longest, [&] { return state_ != State::kRunning; });
  return state_;
}

void CaseOutcome::rethrow_error() const {
  if (error_) std::rethrow_exception(error_);
}

}  // namespace heapstress
