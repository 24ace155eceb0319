#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "harness/run/run_plan.hpp"

namespace heapstress {

// Decides when the workload's iterations end.
class RunLimit {
 public:
  explicit RunLimit(const RunPlan& plan) : plan_(plan) {}

  void start_clock();
  // `is_proved` is asked now and then once the time is up, if the plan runs until proved.
  bool grants_iteration(uint64_t done_by_thread, const std::function<bool()>& is_proved);

  uint64_t iterations() const { return iterations_; }
  bool has_expired() const { return expired_; }

 private:
  bool is_time_up(const std::function<bool()>& is_proved);

  const RunPlan& plan_;
  std::atomic<uint64_t> start_ns_ = 0;
  std::atomic<uint64_t> next_proof_ns_ = 0;
  std::atomic<bool> expired_ = false;
  std::atomic<uint64_t> iterations_ = 0;
};

}  // namespace heapstress
