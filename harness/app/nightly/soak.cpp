#include "harness/app/nightly/soak.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "harness/base/clock.hpp"
#include "harness/supervise/interrupt.hpp"
#include "reports/history/signature.hpp"

namespace heapstress {
namespace {

// A seed that has just failed runs this often again, which shows whether the failure is flaky.
constexpr int kConfirmations = 2;
// Further bugs share one group for each allocator, so that a collector that scribbles cannot fill the disk.
constexpr ptrdiff_t kMaxGroups = 200;

uint64_t end_of_runs_ns(uint64_t start_ns, double left_seconds) {
  const double for_reports_seconds = std::min(left_seconds / 100, 1.0);
  return start_ns + static_cast<uint64_t>(std::max(left_seconds - for_reports_seconds, 0.0) * 1e9);
}

std::string clock_text(double seconds) {
  const auto whole = static_cast<uint64_t>(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Soak::Soak(const NightPlan& plan, const NightlyOptions& options, ResultFolder& results, History* history,
           const NightProgress& earlier, uint64_t start_ns)
    : plan_(plan),
      options_(options),
      results_(results),
      history_(history),
      earlier_(earlier),
      start_ns_(start_ns),
      stop_at_ns_(end_of_runs_ns(start_ns, options.budget_seconds - earlier.spent_seconds)),
      ledger_(results.result()),
      rotation_(plan.cases.size(), options.shard, options.rounds, earlier.seed, earlier.next_run) {}

void Soak::run() {
  queue_failing_seeds();
  suites::JobNeeds largest;
  for (const PlannedCase& planned : plan_.cases) {
    largest.memory_bytes = std::max(largest.memory_bytes, planned.needs.memory_bytes);
  }
  const std::vector<suites::JobNeeds> lanes(options_.jobs, largest);
  suites::run_scheduled(lanes, {static_cast<unsigned>(options_.jobs)}, [&](size_t) {
    try {
      run_lane();
    } catch (...) {
      aborted_ = true;
      throw;
    }
  });
}

void Soak::queue_failing_seeds() {
  uint64_t turn = 0;
  for (const FailureGroup& failure : results_.result().failures) {
    for (const FailingSeed& seed : failure.seeds) {
      const auto planned = std::ranges::find(plan_.cases, seed.case_id, &PlannedCase::id);
      const bool is_ours =
          options_.shard.count == 0 || turn++ % options_.shard.count + 1 == options_.shard.index;
      if (is_ours && planned != plan_.cases.end() && seed.hits + seed.passes == 0) {
        rotation_.run_first({static_cast<size_t>(planned - plan_.cases.begin()), seed.seed});
      }
    }
  }
}

void Soak::run_lane() {
  while (const auto run = next_run()) {
    const auto folder = results_.make_case_folder(plan_.cases[run->case_index].id);
    CaseResult result = run_once(*run, folder);
    if (result.verdict != Verdict::kNotRun && record(*run, result)) {
      shrink(result, folder);
    } else {
      std::error_code left_behind;
      std::filesystem::remove_all(folder, left_behind);
    }
  }
}

std::optional<Rotation::Run> Soak::next_run() {
  std::optional<Rotation::Run> run;
  if (!aborted_ && !interrupted() && now_ns() < stop_at_ns_) results_.update([&] { run = rotation_.next(); });
  return run;
}

CaseResult Soak::run_once(const Rotation::Run& run, const std::filesystem::path& folder) {
  const PlannedCase& planned = plan_.cases[run.case_index];
  std::unique_lock alone(machine_, std::defer_lock);
  std::shared_lock among_others(machine_, std::defer_lock);
  {
    const std::lock_guard queued(queue_for_machine_);
    planned.needs.exclusive ? alone.lock() : among_others.lock();
  }
  show_status(planned);
  CaseResult result;
  try {
    result =
        planned.run(run.seed, folder,
                    {.stop_at_ns = stop_at_ns_, .on_progress = [&](const Counts&) { show_status(planned); }});
  } catch (const UsageError& error) {
    // The flags were tried at the start, so this concerns one case, and need not cost the night.
    result = {.seed = run.seed, .verdict = Verdict::kError, .reason = error.what()};
  }
  result.id = planned.id;
  result.allocator = planned.variant.spec.allocator;
  result.build_id = planned.variant.build_id;
  return result;
}

// Returns true if the run is the first hit of its bug, and so keeps its folder.
bool Soak::record(const Rotation::Run& run, CaseResult& result) {
  const PlannedCase& planned = plan_.cases[run.case_index];
  bool is_first_hit = false;
  bool is_first_run = false;
  results_.make_paths_relative(result);
  results_.update([&] {
    if (is_failure(result.verdict)) {
      Finding& finding = principal_finding(result);
      finding.signature = signature_of(finding, planned.variant.label, planned.test);
      const auto groups = std::ranges::count_if(results_.result().failures, &FailureGroup::hits);
      if (groups >= kMaxGroups && !ledger_.has_evidence_of(finding.signature)) {
        finding.signature = planned.variant.label + ": further failures";
      }
      is_first_hit = !ledger_.has_evidence_of(finding.signature);
    }
    is_first_run = ledger_.find_case(planned.id)->verdict == Verdict::kNotRun;
    const Ledger::Change change = ledger_.add_run(result, utc_now());
    commit(change);
    if (change.sum->verdict == Verdict::kSkipped) rotation_.retire(run.case_index);
    for (int again = 0; is_first_hit && again < kConfirmations; ++again) rotation_.run_first(run);
  });
  ++runs_;
  failed_runs_ += is_failure(result.verdict) ? 1 : 0;

  if (is_first_hit || is_first_run || options_.verbose) {
    CaseResult shown = result;
    shown.allocator.clear();  // the id names it
    if (!is_first_hit) shown.findings.clear();
    results_.console().print_case(shown, results_.path());
  }
  return is_first_hit;
}

void Soak::shrink(CaseResult&, const std::filesystem::path&) {}

void Soak::commit(const Ledger::Change& change) {
  if (history_ != nullptr) history_->record(change, {earlier_.seed, rotation_.next_run(), spent_seconds()});
}

void Soak::show_status(const PlannedCase& running) {
  results_.show_status(fmt::format("{} of {}: {} runs, {} failed; running {}", clock_text(spent_seconds()),
                                   clock_text(options_.budget_seconds), runs_.load(), failed_runs_.load(),
                                   running.id));
}

double Soak::spent_seconds() const { return earlier_.spent_seconds + seconds_since(start_ns_); }

}  // namespace heapstress
