#include "harness/run/run_limit.hpp"

#include "harness/base/clock.hpp"

namespace heapstress {

void RunLimit::start_clock() {
  uint64_t unset = 0;
  start_ns_.compare_exchange_strong(unset, now_ns());
}

bool RunLimit::grants_iteration(uint64_t done_by_thread, const std::function<bool()>& is_proved) {
  const CaseSpec& spec = plan_.spec;
  if (expired_ || (spec.iterations != 0 && done_by_thread >= spec.iterations)) return false;
  if ((spec.total_iterations != 0 && iterations_ >= spec.total_iterations) || is_time_up(is_proved)) {
    expired_ = true;
    return false;
  }
  ++iterations_;
  return true;
}

bool RunLimit::is_time_up(const std::function<bool()>& is_proved) {
  constexpr double kLongestSecondsToProve = 30;
  constexpr uint64_t kNsBetweenProofs = 250'000'000;
  if (plan_.spec.seconds == 0) return false;
  const double seconds = seconds_since(start_ns_);
  if (seconds < plan_.spec.seconds) return false;
  if (!plan_.runs_until_proved || seconds > kLongestSecondsToProve) return true;
  uint64_t due_ns = next_proof_ns_;
  return now_ns() >= due_ns && next_proof_ns_.compare_exchange_strong(due_ns, now_ns() + kNsBetweenProofs) &&
         is_proved();
}

}  // namespace heapstress
