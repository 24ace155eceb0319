#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "harness/campaign/campaign.hpp"
#include "reports/history/history.hpp"

namespace heapstress {

// `heapstress nightly`. Returns the exit code.
int run_night(Options options, ResultConsumers consumers);

// Closes the history's night, if there is a history, prints the morning's summary, and finishes the campaign.
int finish_night(Campaign& campaign, History* history);

// One allocator with one set of flags and variables.
struct Variant {
  CaseSpec spec;      // all but the workload
  std::string label;  // its name in the history: the same wherever tonight's build lies
  std::string build_id;
};

// One test on one variant. The night runs it again and again with fresh seeds.
struct PlannedCase {
  std::string id;  // "eden-fill [g1 -Xmx32m]"
  std::string test;
  Variant variant;
  JobNeeds needs;
  // `common` is the variant's spec, with this run's seed and schedule.
  std::function<CaseResult(Campaign&, const CaseSpec& common, const std::filesystem::path& case_folder)> run;
};

struct NightPlan {
  std::vector<Variant> variants;
  std::vector<PlannedCase> cases;  // the variants take turns, so that a short night reaches them all
  std::string fingerprint;         // of the cases' ids
};

// Starts each collector once. Throws a UsageError or FileError for a bad allocator, flag or target.
NightPlan plan_night(const Options& options);

// Runs a plan's cases on this machine until the budget is spent. The result must already hold a case for each
// of the plan's, and the failures whose seeds are to run first.
// `history` may be null. The night's clock has run since `start_ns`, on top of `earlier.spent_seconds`.
void soak(const NightPlan& plan, Campaign& campaign, History* history, const NightProgress& earlier,
          uint64_t start_ns);

struct ResultPart {
  std::filesystem::path folder;  // absolute
  RunResult result;
};

// A case in error for each shard that is missing. Throws a FileError that names one that is given twice.
std::vector<CaseResult> missing_shards(const std::vector<ResultPart>& parts);

// Adds the part's cases and failures, and copies the files that they name unless those already lie within the
// result folder. The sums of a night are added to those of the same cases.
void merge_part(ResultPart part, Campaign& campaign);

// A case in error that stands for results which should be there and are not.
CaseResult missing_results(const std::string& id, const std::string& cause);

// Throws a FileError if sbatch cannot be run.
void require_sbatch();

// Submits the night as a job array, waits for it, and merges what its tasks leave. A task that did not finish
// becomes a case in error. Every task gets the arguments of the nightly command.
void run_on_slurm(Campaign& campaign);

// Where a task of a job array leaves its results.
std::filesystem::path task_folder(const std::filesystem::path& submitter_folder, uint64_t task);

}  // namespace heapstress
