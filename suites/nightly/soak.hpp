#pragma once

#include <atomic>
#include <mutex>
#include <shared_mutex>

#include "harness/app/result_folder.hpp"
#include "reports/history/history.hpp"
#include "suites/nightly/night_plan.hpp"
#include "suites/nightly/rotation.hpp"

namespace heapstress {

// Runs a plan's cases on this machine until the budget is spent. The result must already hold a case for each
// of the plan's, and the failures whose seeds are to run first.
class Soak {
 public:
  // `history` may be null. The night's clock has run since `start_ns`, on top of `earlier.spent_seconds`.
  Soak(const NightPlan& plan, const NightlyOptions& options, ResultFolder& results, History* history,
       const NightProgress& earlier, uint64_t start_ns);

  void run();

 private:
  void queue_failing_seeds();
  void run_lane();
  std::optional<Rotation::Run> next_run();
  CaseResult run_once(const Rotation::Run& run, const std::filesystem::path& folder);
  bool record(const Rotation::Run& run, CaseResult& result);
  void shrink_first_hit(CaseResult& result, const std::filesystem::path& folder);
  void commit(const Ledger::Change& change);
  void show_status(std::string_view activity, const std::string& case_id);
  double spent_seconds() const;

  const NightPlan& plan_;
  const NightlyOptions& options_;
  ResultFolder& results_;
  History* const history_;
  const NightProgress earlier_;
  const uint64_t start_ns_;
  const uint64_t stop_at_ns_;

  // Both only within results_.update().
  Ledger ledger_;
  Rotation rotation_;

  // Held while waiting for `machine_`, so that an exclusive case gets its turn.
  std::mutex queue_for_machine_;
  std::shared_mutex machine_;
  std::atomic<uint64_t> runs_ = 0;
  std::atomic<uint64_t> failed_runs_ = 0;
  std::atomic<bool> aborted_ = false;
};

}  // namespace heapstress
