#pragma once

#include <atomic>
#include <ctime>
#include <functional>
#include <optional>

#include "harness/run/proof.hpp"
#include "harness/run/run_plan.hpp"

namespace heapstress {

// Decides when the workload's iterations end.
class RunLimit {
 public:
  explicit RunLimit(const RunPlan& plan) : plan_(plan) {}

  void start_clock();
  // Once the time is up, `prove` is asked now and then, since a run that lacks its stress may go on.
  bool grants_iteration(uint64_t done_by_thread, const std::function<Proof()>& prove);
  // A stressor has spent its time, and more, before its first iteration.
  bool is_stuck_in_set_up() const;

  uint64_t iterations() const { return iterations_; }
  bool has_expired() const { return expired_; }

 private:
  bool has_done_enough(uint64_t done_by_thread, const std::function<Proof()>& prove);
  double processor_seconds() const;
  bool may_run_over(double seconds) const;
  bool is_time_up(const std::function<Proof()>& prove);

  const RunPlan& plan_;
  std::atomic<uint64_t> start_ns_ = 0;
  std::atomic<uint64_t> next_proof_ns_ = 0;
  std::atomic<bool> expired_ = false;
  std::atomic<bool> is_proved_ = false;
  std::atomic<uint64_t> iterations_ = 0;
  std::atomic<std::clock_t> start_processor_ticks_ = 0;
};

}  // namespace heapstress
