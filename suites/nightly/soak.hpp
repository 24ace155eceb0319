#pragma once

#include <atomic>
#include <filesystem>
#include <optional>

#include "reports/history/history.hpp"
#include "suites/nightly/night_plan.hpp"
#include "suites/nightly/rotation.hpp"

namespace heapstress {

// Runs a plan's cases on this machine until the budget is spent. The result must already hold a case for each
// of the plan's, and the failures whose seeds are to run first.
class Soak {
 public:
  // `history` may be null. The night's clock has run since `start_ns`, on top of `earlier.spent_seconds`.
  Soak(const NightPlan& plan, Campaign& campaign, History* history, const NightProgress& earlier,
       uint64_t start_ns);

  void run();

 private:
  void queue_failing_seeds();
  std::optional<Job> next_job();
  void run_once(const Rotation::Run& run);
  bool sign_faults(const PlannedCase& planned, CaseResult& result) const;
  bool record(const Rotation::Run& run, CaseResult& result);
  void shrink_first_hit(CaseResult& result, const std::filesystem::path& folder);
  void commit(const Ledger::Change& change);
  double spent_seconds() const;

  const NightPlan& plan_;
  Campaign& campaign_;
  const Options& options_;
  History* const history_;
  const NightProgress earlier_;
  const uint64_t start_ns_;

  // Both only within campaign_.update().
  Ledger ledger_;
  Rotation rotation_;

  std::atomic<uint64_t> runs_ = 0;
  std::atomic<uint64_t> failed_runs_ = 0;
};

}  // namespace heapstress
