#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "harness/base/clock.hpp"
#include "harness/supervise/interrupt.hpp"
#include "reports/console/night_text.hpp"
#include "reports/json/result_file.hpp"
#include "suites/engine/text.hpp"
#include "suites/nightly/merge.hpp"
#include "suites/nightly/slurm.hpp"
#include "suites/nightly/soak.hpp"

namespace heapstress {
namespace {

// A night holds one build of each allocator, or a pass after a fix would make the failure look flaky.
std::string key_for_resuming(const NightPlan& plan, const Shard& shard) {
  std::set<std::string> builds;
  for (const Variant& variant : plan.variants) builds.insert(variant.build_id);
  return fmt::format("{} {}/{} {}", plan.fingerprint, shard.index, shard.count,
                     suites::join({builds.begin(), builds.end()}));
}

// One night, from its first check to its reports.
class Night {
 public:
  explicit Night(const Arguments& arguments)
      : arguments_(arguments),
        options_(parse_nightly_options(arguments)),
        plan_(plan_night(options_)),
        plan_key_(key_for_resuming(plan_, options_.shard)),
        progress_{.seed = options_.common.seed} {}

  int run() {
    if (options_.slurm_tasks != 0) require_sbatch();
    if (!options_.history.empty()) history_.emplace(options_.history);
    auto unfinished = options_.resume ? history_->find_unfinished(plan_key_) : std::nullopt;
    ResultFolder results(unfinished && options_.out.empty() ? unfinished->folder.string() : options_.out,
                         unfinished && (options_.out.empty() || is_out(unfinished->folder)));
    try_flags(results);
    list_cases(results.result());
    unfinished ? resume(std::move(*unfinished), results) : begin(results);

    if (options_.slurm_tasks != 0) {
      run_on_slurm(arguments_, options_, results);
    } else {
      Soak(plan_, options_, results, history_ ? &*history_ : nullptr, progress_, start_ns_).run();
    }
    if (history_) history_->end_night(results.result(), !interrupted());
    results.console().print(night_text(results.result()));
    return results.finish();
  }

 private:
  bool is_out(const std::filesystem::path& folder) const {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(options_.out) / ".") ==
           std::filesystem::weakly_canonical(folder / ".");
  }

  void try_flags(ResultFolder& results) const {
    const auto scratch = results.make_case_folder("trial");
    // A collector that hangs here is left for the night to report.
    try_variants(plan_, scratch,
                 start_ns_ + static_cast<uint64_t>(std::min(options_.budget_seconds / 2, 30.0) * 1e9));
    std::filesystem::remove_all(scratch);
  }

  void list_cases(RunResult& night) const {
    night.nightly = true;
    night.shard = options_.shard;
    if (night.shard.count != 0) night.shard.selection = plan_.fingerprint;
    for (const PlannedCase& planned : plan_.cases) {
      night.cases.push_back({.id = planned.id,
                             .allocator = planned.variant.spec.allocator,
                             .reason = "the night ended before it had run",
                             .flags = planned.variant.spec.flags,
                             .build_id = planned.variant.build_id});
    }
  }

  void begin(ResultFolder& results) {
    if (options_.resume)
      results.console().print(
          "No night of this matrix and these builds is unfinished, so a new one begins\n");
    results.console().print(fmt::format("Seed {}; {} cases\n", progress_.seed, plan_.cases.size()));
    for (const Variant& variant : plan_.variants) {
      const auto uses_it = [&](const PlannedCase& planned) { return planned.variant.label == variant.label; };
      if (std::ranges::none_of(plan_.cases, uses_it)) {
        results.console().print(fmt::format("No target suits {}, so it is left out\n", variant.label));
      }
    }
    if (history_) {
      history_->begin_night(results.result(), plan_key_, results.path(), progress_);
      history_->add_open_failures(results.result());
    } else if (!options_.submitter_folder.empty()) {
      results.result().failures = read_result_file(options_.submitter_folder).failures;
    }
  }

  void resume(UnfinishedNight night, ResultFolder& results) {
    if (night.folder != results.path() && FolderClaim::is_in_use(night.folder)) {
      throw FileError(fmt::format("cannot resume: the night in {} is still running", night.folder.string()));
    }
    progress_ = night.progress;
    results.console().print(fmt::format("Resuming the night of {} after {:.0f} s\n", night.sums.started,
                                        progress_.spent_seconds));
    results.result().started = night.sums.started;
    night.sums.nightly = true;
    merge_part({night.folder, std::move(night.sums)}, results);
    history_->resume_night(night.id, results.result(), results.path());
    history_->add_open_failures(results.result());
  }

  const uint64_t start_ns_ = now_ns();
  const Arguments& arguments_;
  const NightlyOptions options_;
  const NightPlan plan_;
  const std::string plan_key_;
  NightProgress progress_;
  std::optional<History> history_;
};

const CommandRegistration kNightlyCommand(
    {"nightly", "[TARGET...] [-XFLAG...]", "Soak suites and stressors over allocators, flags and fresh seeds",
     R"(
    heapstress nightly --budget 8h --history nights.sqlite -a all
    heapstress nightly my-tests graph-fuzz --budget 1h -a ./my-collector.so --flags -Xmx32m --flags '-Xmx1g -Xmn8m'
    heapstress nightly --budget 8h --history nights.sqlite --matrix matrix.json --resume
    heapstress nightly --budget 8h --history nights.sqlite --slurm 16 --slurm-option=--cpus-per-task=4)",
     [](const Arguments& arguments) { return Night(arguments).run(); }});

}  // namespace
}  // namespace heapstress
