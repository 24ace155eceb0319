#include "suites/nightly/night.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/model/run_result.hpp"
#include "harness/supervise/process.hpp"
#include "reports/reports.hpp"

namespace heapstress {
namespace {

constexpr double kLongestWaitForHistorySeconds = 60;

void refuse_contradictions(const Options& options) {
  if (options.budget_seconds == 0) throw UsageError("nightly needs a --budget, as in --budget 8h");
  if (options.resume && options.history.empty())
    throw UsageError("--resume needs the --history of that night");
  if (options.slurm_tasks == 0 && !options.slurm_options.empty())
    throw UsageError("--slurm-option needs --slurm");
  if (options.slurm_tasks != 0 && options.resume)
    throw UsageError("--resume cannot be combined with --slurm");
  if (options.slurm_tasks != 0 && options.shard.count != 0)
    throw UsageError("--slurm makes its own shards; leave out --shard");
}

// A task gets the submitter's own arguments. It runs one shard, and leaves the history to the submitter.
void become_task(Options& options) {
  options.shard = {static_cast<uint32_t>(options.slurm_task), static_cast<uint32_t>(options.slurm_tasks)};
  options.out = task_folder(options.slurm_submitter, options.slurm_task);
  options.history.clear();
  options.slurm_tasks = 0;
}

// A night holds one build of each allocator, or a pass after a fix would make the failure look flaky.
std::string key_for_resuming(const NightPlan& plan, const Shard& shard) {
  std::set<std::string> builds;
  for (const Variant& variant : plan.variants) builds.insert(variant.build_id);
  return fmt::format("{} {}/{} {}", plan.fingerprint, shard.index, shard.count,
                     join({builds.begin(), builds.end()}));
}

// One night, from its first check to its reports.
class Night {
 public:
  explicit Night(const Options& options)
      : options_(options),
        plan_(plan_night(options)),
        plan_key_(key_for_resuming(plan_, options.shard)),
        progress_{.seed = options.common.seed} {}

  int run(ResultConsumers consumers) {
    if (options_.slurm_tasks != 0) require_sbatch();
    if (!options_.history.empty()) history_.emplace(options_.history);
    const std::optional<UnfinishedNight> unfinished = find_unfinished();
    if (unfinished && options_.out.empty()) options_.out = unfinished->folder;
    Campaign campaign(options_, std::move(consumers), unfinished && is_out(unfinished->folder));
    list_cases(campaign.result());
    unfinished ? resume(*unfinished, campaign) : begin(campaign);
    if (history_) {
      history_->add_open_failures(campaign.result());
      history_->begin_night(campaign.result(), plan_key_, campaign.folder().path(), progress_,
                            unfinished ? unfinished->id : 0);
    } else if (options_.slurm_task != 0) {
      Ledger ledger(campaign.result());
      for (const FailureGroup& failure : read_result_file(options_.slurm_submitter).failures)
        ledger.add_failure(failure);
    }

    History* history = history_ ? &*history_ : nullptr;
    if (options_.slurm_tasks != 0) {
      run_on_slurm(campaign);
    } else {
      soak(plan_, campaign, history, progress_, start_ns_);
    }
    return finish_night(campaign, history);
  }

 private:
  // Slurm starts a task again after preempting it. The task then goes on from what it had saved, with new
  // seeds.
  std::optional<UnfinishedNight> find_unfinished() {
    if (options_.resume) return history_->find_unfinished(plan_key_);
    if (options_.slurm_task == 0 || !holds_a_result(options_.out)) return std::nullopt;
    UnfinishedNight attempt{
        .folder = options_.out, .progress = progress_, .sums = read_result_file(options_.out)};
    for (const CaseResult& sum : attempt.sums.cases) attempt.progress.seed += count_in(sum.counts, "runs");
    return attempt;
  }

  bool is_out(const std::filesystem::path& folder) const {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(options_.out) / ".") ==
           std::filesystem::weakly_canonical(folder / ".");
  }

  void list_cases(RunResult& night) const {
    night.nightly = true;
    night.shard = options_.shard;
    if (night.shard.count != 0) night.shard.selection = plan_.fingerprint;
    for (const PlannedCase& planned : plan_.cases) {
      // A shard must run its share of the first round for its part of the night to be whole.
      const bool is_due_here =
          night.shard.count == 0 || night.cases.size() % night.shard.count == night.shard.index - 1;
      night.cases.push_back(
          {.id = planned.id,
           .allocator = planned.variant.spec.allocator,
           .reason = is_due_here ? "the night ended before a run of it had" : "it is another shard's",
           .flags = planned.variant.spec.flags,
           .build_id = planned.variant.build_id,
           .selected = is_due_here ? std::nullopt : std::optional(false)});
    }
  }

  void begin(Campaign& campaign) const {
    if (options_.resume)
      campaign.print("No night of this matrix and these builds is unfinished, so a new one begins\n");
    campaign.print(fmt::format("Seed {}; {} cases\n", progress_.seed, plan_.cases.size()));
    for (const Variant& variant : plan_.variants) {
      const auto uses_it = [&](const PlannedCase& planned) { return planned.variant.label == variant.label; };
      if (std::ranges::none_of(plan_.cases, uses_it)) {
        campaign.print(fmt::format("No target suits {}, so it is left out\n", variant.label));
      }
    }
  }

  void resume(UnfinishedNight night, Campaign& campaign) {
    if (!is_out(night.folder) && ResultFolder::is_in_use(night.folder)) {
      throw FileError(fmt::format("cannot resume: the night in {} is still running", night.folder.string()));
    }
    progress_ = night.progress;
    campaign.print(fmt::format("Resuming the night of {} after {:.0f} s\n", night.sums.started,
                               progress_.spent_seconds));
    campaign.result().started = night.sums.started;
    night.sums.nightly = true;
    merge_part({night.folder, std::move(night.sums)}, campaign);
  }

  const uint64_t start_ns_ = now_ns();
  Options options_;
  const NightPlan plan_;
  const std::string plan_key_;
  NightProgress progress_;
  std::optional<History> history_;
};

}  // namespace

int run_night(Options options, ResultConsumers consumers) {
  refuse_contradictions(options);
  if (options.slurm_task != 0) become_task(options);
  return Night(options).run(std::move(consumers));
}

int finish_night(Campaign& campaign, History* history) {
  const bool finished = !interrupted();
  if (history != nullptr && !history->end_night(finished)) {
    campaign.write_reports(finished);
    campaign.print("The reports are written; waiting for another program to unlock the history\n");
    for (const uint64_t start_ns = now_ns(); !history->end_night(finished);) {
      if (!interrupted() && seconds_since(start_ns) < kLongestWaitForHistorySeconds) continue;
      campaign.print(fmt::format("The next run takes this night into the history, from {}\n",
                                 history->leave_for_later(finished).string()));
      break;
    }
  }
  campaign.print(night_text(campaign.result()));
  return campaign.finish();
}

}  // namespace heapstress
