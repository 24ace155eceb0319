#include "suites/nightly/soak.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "harness/base/clock.hpp"
#include "harness/base/files.hpp"
#include "harness/replay/shrinker.hpp"
#include "harness/supervise/interrupt.hpp"
#include "reports/history/signature.hpp"

namespace heapstress {
namespace {

// A seed that has just failed runs this often again, which shows whether the failure is flaky.
constexpr int kConfirmations = 2;
// Further bugs share one group for each allocator, so that a collector that scribbles cannot fill the disk.
constexpr ptrdiff_t kMaxGroups = 200;
constexpr double kShrinkShareOfTimeLeft = 0.1;
constexpr size_t kMaxShownSteps = 100;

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
      try {
        shrink_first_hit(result, folder);
      } catch (const std::runtime_error& error) {
        results_.console().print(fmt::format("cannot shrink {}: {}\n", result.id, error.what()));
      }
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
  show_status("running", planned.id);
  CaseResult result = planned.run(
      run.seed, folder,
      {.stop_at_ns = stop_at_ns_, .on_progress = [&](const Counts&) { show_status("running", planned.id); }});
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
    if (!is_first_hit) {
      if (is_failure(result.verdict)) shown.reason = "again " + principal_finding(result).signature;
      shown.findings.clear();
    }
    results_.console().print_case(shown, results_.path());
  }
  return is_first_hit;
}

// The hit is on record by now, so a shrinker that is killed or comes to nothing loses nothing.
void Soak::shrink_first_hit(CaseResult& result, const std::filesystem::path& folder) {
  const double left_seconds = static_cast<double>(stop_at_ns_ - std::min(now_ns(), stop_at_ns_)) / 1e9;
  const double budget_seconds = std::min(options_.shrink_seconds, left_seconds * kShrinkShareOfTimeLeft);
  const auto replay_file = result.files.find("replay");
  if (replay_file == result.files.end() || budget_seconds == 0) return;
  const Replay replay = read_replay(results_.path() / replay_file->second);
  if (!can_shrink(replay)) return;

  const std::shared_lock among_others(machine_);
  const auto shrunk =
      shrink({.replay = replay,
              .scratch_folder = folder / "trials",
              .budget_seconds = budget_seconds,
              .jobs = 1,
              .on_progress = [&](const std::string&) { show_status("shrinking", result.id); }});
  if (!shrunk) return;
  Finding& finding = principal_finding(result);
  finding.reproducer = folder / "shrunk.test";
  finding.steps = readable_steps(shrunk->replay.script);
  finding.steps.resize(std::min(finding.steps.size(), kMaxShownSteps));
  if (const size_t more = shrunk->replay.script.size() - finding.steps.size(); more > 0) {
    finding.steps.push_back(fmt::format("... and {} more", more));
  }
  write_file(finding.reproducer, shrunk_test(shrunk->replay));
  results_.console().print(
      fmt::format("shrunk    {} to {} operations: {}\n", finding.signature, shrunk->replay.script.size(),
                  heapstress_command({"run", finding.reproducer, "-a", replay.spec.allocator})));
  results_.make_paths_relative(result);
  results_.update([&] { commit(ledger_.replace_evidence(finding, {{"shrunk_test", finding.reproducer}})); });
}

void Soak::commit(const Ledger::Change& change) {
  if (history_ != nullptr) history_->record(change, {earlier_.seed, rotation_.next_run(), spent_seconds()});
}

void Soak::show_status(std::string_view activity, const std::string& case_id) {
  results_.show_status(fmt::format("{} of {}: {} runs, {} failed; {} {}", clock_text(spent_seconds()),
                                   clock_text(options_.budget_seconds), runs_.load(), failed_runs_.load(),
                                   activity, case_id));
}

double Soak::spent_seconds() const { return earlier_.spent_seconds + seconds_since(start_ns_); }

}  // namespace heapstress
