#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "harness/base/random.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/model/run_result.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {
namespace {

// Keeps the first failure of each seed and the latest other run, so that passes take no growing room.
class AttemptLog {
 public:
  void add(CaseResult result, const std::filesystem::path& folder) {
    std::error_code holds_evidence;
    std::filesystem::remove(folder, holds_evidence);
    seconds_ += result.seconds;
    runs_ += result.verdict == Verdict::kNotRun ? 0 : 1;
    if (is_failure(result.verdict)) {
      if (!has_failed(result.seed)) failures_.push_back(std::move(result));
      ++failed_runs_;
      return;
    }
    if (result.verdict == Verdict::kPassed) passed_seeds_.insert(result.seed);
    if (!latest_folder_.empty()) std::filesystem::remove_all(latest_folder_, holds_evidence);
    latest_folder_ = folder;
    latest_ = std::move(result);
  }

  CaseResult conclude() const {
    const auto lasting = std::ranges::find_if(
        failures_, [&](const CaseResult& failure) { return !passed_seeds_.contains(failure.seed); });
    const bool is_flaky = !failures_.empty() && lasting == failures_.end();
    CaseResult result = failures_.empty() ? latest_ : is_flaky ? failures_.front() : *lasting;
    result.seconds = seconds_;
    if (runs_ < 2) return result;
    result.counts["runs"] = runs_;
    result.counts["failed_runs"] = failed_runs_;
    if (failures_.empty()) return result;
    result.reason = fmt::format("{} of {} runs failed{}{}", failed_runs_, runs_,
                                result.reason.empty() ? "" : "; ", result.reason);
    if (is_flaky) result.verdict = Verdict::kFlaky;
    return result;
  }

 private:
  bool has_failed(uint64_t seed) const { return !failures_.empty() && failures_.back().seed == seed; }

  std::vector<CaseResult> failures_;
  std::set<uint64_t> passed_seeds_;
  CaseResult latest_;
  std::filesystem::path latest_folder_;
  uint64_t runs_ = 0, failed_runs_ = 0;
  double seconds_ = 0;
};

bool has_mutator(const suites::TestDescription& test) {
  return std::ranges::any_of(test.actions, [](const suites::Action& action) {
    using enum suites::ActionType;
    return action.type == kMain || action.type == kDriver || action.type == kStress;
  });
}

// Runs a test as often as --repeat and --retries say, and gives one result. That holds the evidence of a
// failed run if there was one. It is flaky if every seed that failed also passed.
CaseResult run_attempts(const suites::TestDescription& test, Options options, Campaign& campaign) {
  AttemptLog log;
  const auto attempt = [&] {
    const std::filesystem::path folder = campaign.folder().make_case_folder(test.id);
    CaseResult result = run_test(test, options, campaign, folder);
    const Verdict verdict = result.verdict;
    log.add(std::move(result), folder);
    return verdict;
  };
  // Running again mends neither a broken header nor a lacking capability.
  const auto is_settled = [](Verdict verdict) {
    return verdict == Verdict::kError || verdict == Verdict::kSkipped || verdict == Verdict::kNotRun;
  };
  for (uint64_t repetition = 0; repetition < options.repeat; ++repetition) {
    if (repetition > 0 && !options.has_seed && has_mutator(test))
      options.common.seed = derive_seed(options.common.seed, repetition);
    Verdict verdict = attempt();
    for (uint64_t retry = 0; retry < options.retries && is_failure(verdict) && !is_settled(verdict);
         ++retry) {
      verdict = attempt();
    }
    if (is_settled(verdict) || (options.fail_fast && is_failure(verdict))) break;
  }
  return log.conclude();
}

using suites::Candidate;
using suites::Exclusion;

// The runs in the result folder, or else under heapstress-out/, newest first.
std::vector<std::filesystem::path> earlier_runs(const std::string& out) {
  std::error_code no_folder;
  std::vector<std::filesystem::path> runs;
  const std::string parent = out.empty() ? "heapstress-out" : out + "/earlier";
  for (const auto& entry : std::filesystem::directory_iterator(parent, no_folder)) runs.push_back(entry);
  std::ranges::sort(runs, [](const auto& first, const auto& second) {
    return strverscmp(first.c_str(), second.c_str()) > 0;
  });
  if (!out.empty()) runs.insert(runs.begin(), out);
  std::erase_if(runs, [](const auto& run) { return !std::filesystem::exists(run / "result.json"); });
  return runs;
}

std::map<std::string, Verdict> last_verdicts(const std::string& out) {
  std::map<std::string, Verdict> verdicts;
  for (const std::filesystem::path& folder : earlier_runs(out)) {
    const RunResult run = read_result_file(folder);
    if (run.command != "run") continue;
    for (const CaseResult& result : run.cases) {
      if (result.verdict != Verdict::kNotRun) verdicts.emplace(result.id, result.verdict);
    }
  }
  return verdicts;
}

suites::Criteria criteria_of(const Options& options) {
  if (options.operands.empty())
    throw UsageError("name a test, a folder, or a bundled suite: smoke, reference or stress");
  suites::Criteria criteria{.keyword_expressions = options.keyword_expressions,
                            .exclude_lists = {options.exclude_lists.begin(), options.exclude_lists.end()},
                            .match_lists = {options.match_lists.begin(), options.match_lists.end()},
                            .refuse_stale_lines = options.verify_exclude,
                            .shard = options.shard};
  for (const std::string& target : options.operands) {
    criteria.targets.push_back(std::filesystem::path(options.base_folder) / target);
  }
  if (options.ignore_rule == "quiet") criteria.keyword_expressions.emplace_back("!ignore");
  if (!options.statuses.empty()) criteria.status.emplace();
  for (const std::string& word : options.statuses) {
    const std::string status = lower_case(word);
    if (status != "pass" && status != "fail" && status != "error" && status != "notrun") {
      throw UsageError(fmt::format("--status: '{}' is not pass, fail, error or notRun", word));
    }
    criteria.status->wanted.insert(status);
  }
  return criteria;
}

// The tests on one of the run's allocators.
struct Part {
  Options options;
  std::string id_suffix;  // only among several
  suites::Selection selection;

  CaseResult not_run(const suites::TestDescription& test, std::string reason,
                     std::optional<bool> selected) const {
    return {.id = test.id + id_suffix,
            .allocator = options.common.allocator,
            .seed = options.common.seed,
            .reason = std::move(reason),
            .keywords = {test.keywords.begin(), test.keywords.end()},
            .selected = selected};
  }
};

// Under --status this reads earlier results, so it comes before the result folder is claimed.
std::vector<Part> select_parts(const Options& options) {
  suites::Criteria criteria = criteria_of(options);
  const auto verdicts = criteria.status ? last_verdicts(options.out) : std::map<std::string, Verdict>();
  const Arguments allocators = allocator_names(options.allocators);
  std::vector<Part> parts;
  for (const std::string& name : allocators) {
    Part& part = parts.emplace_back(Part{options});
    if (allocators.size() > 1) part.id_suffix = fmt::format(" [{}]", label_among(allocators, name));
    if (allocators.size() > 1 && find_allocator(name).is_malloc) part.options.common.flags.clear();
    if (!name.empty()) part.options.common.allocator = with_allocator(part.options.common, name).allocator;
    if (criteria.status) criteria.status->previous.clear();
    for (const auto& [id, verdict] : verdicts) {
      if (id.ends_with(part.id_suffix))
        criteria.status->previous[id.substr(0, id.size() - part.id_suffix.size())] = verdict;
    }
    part.selection = select_and_warn(criteria, part.options);
  }
  return parts;
}

// jtreg's line, in which a crash is a failure and a timeout an error. Skips are not among the passes.
std::string jtreg_summary(const std::vector<CaseResult>& cases, const std::vector<Part>& parts) {
  const auto ended = [&](Verdict verdict) {
    return std::ranges::count(cases, verdict, &CaseResult::verdict);
  };
  const auto left_out = [&](Exclusion why) {
    ptrdiff_t count = 0;
    for (const Part& part : parts)
      count += std::ranges::count(part.selection.candidates, why, &Candidate::exclusion);
    return count;
  };
  const auto verdicts = std::ssize(cases) - ended(Verdict::kNotRun);
  const std::pair<const char*, ptrdiff_t> totals[] = {
      {"passed", ended(Verdict::kPassed)},
      {"failed", ended(Verdict::kFailed) + ended(Verdict::kCrashed)},
      {"error", ended(Verdict::kError) + ended(Verdict::kTimedOut)},
      {"flaky", ended(Verdict::kFlaky)},
      {"skipped", ended(Verdict::kSkipped)},
      {"not run", left_out(Exclusion::kNone) - verdicts},
      {"excluded", left_out(Exclusion::kProblemList)},
      {"not in match-list", left_out(Exclusion::kMatchList)},
      {"did not match keywords", left_out(Exclusion::kKeywords)},
      {"did not meet platform requirements", left_out(Exclusion::kRequirements)},
      {"did not match prior status", left_out(Exclusion::kStatus)},
  };
  if (left_out(Exclusion::kNone) == 0) return "Test results: no tests selected";
  Arguments shown;
  for (const auto& [label, count] : totals) {
    if (count > 0) shown.push_back(fmt::format("{}: {}", label, count));
  }
  return "Test results: " + join(shown, "; ");
}

// Adds every description to `cases`, and returns the listing of those that are selected.
std::string list_tests(const std::vector<Part>& parts, std::vector<CaseResult>& cases) {
  std::string listing;
  for (const Part& part : parts) {
    for (const auto& [test, exclusion, reason] : part.selection.candidates) {
      const bool is_selected = exclusion == Exclusion::kNone;
      cases.push_back(part.not_run(test,
                                   !is_selected         ? reason
                                   : test.error.empty() ? "only listed"
                                                        : test.error,
                                   is_selected));
      if (!is_selected) continue;
      if (!test.error.empty()) fmt::print(stderr, "warning: {}\n", test.error);
      listing += cases.back().id + "\n";
    }
  }
  return fmt::format("{}Tests found: {}", listing, std::ranges::count(listing, '\n'));
}

// Tests of other shards belong in those shards' results.
void add_jobs(const Part& part, Campaign& campaign, std::vector<Job>& jobs) {
  for (const Candidate& candidate : part.selection.candidates) {
    const suites::TestDescription& test = candidate.test;
    const auto run = [&part, &test, &campaign] {
      if (campaign.is_stopping())
        return campaign.add(part.not_run(test, campaign.why_stopping(), {}), Shown::kNot);
      CaseResult result = run_attempts(test, part.options, campaign);
      result.id += part.id_suffix;
      campaign.add(std::move(result));
    };
    if (candidate.exclusion == Exclusion::kNone) {
      jobs.push_back({needs_of(test, part.options), run});
    } else if (candidate.exclusion != Exclusion::kOtherShard) {
      campaign.add(part.not_run(test, candidate.reason, false),
                   candidate.exclusion == Exclusion::kRequirements ? Shown::kWhole : Shown::kNot);
    }
  }
}

}  // namespace

int run_suites(const Options& options, ResultConsumers consumers) {
  const std::vector<Part> parts = select_parts(options);
  if (options.list_only && options.out.empty() && !ResultFolder::can_make_default()) {
    std::vector<CaseResult> unsaved;
    fmt::print("{}\n", list_tests(parts, unsaved));
    return kExitPassed;
  }

  Campaign campaign(options, std::move(consumers));
  RunResult& run = campaign.result();
  if (options.shard.count != 0)
    run.shard = {options.shard.index, options.shard.count, parts[0].selection.fingerprint};
  if (options.list_only) {
    const int code = campaign.finish(list_tests(parts, run.cases));
    return code == kExitUntested ? kExitPassed : code;
  }
  campaign.print(fmt::format("Seed {}\n", options.common.seed));
  std::vector<Job> jobs;
  for (const Part& part : parts) add_jobs(part, campaign, jobs);
  run_jobs(std::move(jobs), campaign.capacity(usable_cores()));
  std::ranges::sort(run.cases, {}, &CaseResult::id);
  return campaign.finish(jtreg_summary(run.cases, parts));
}

}  // namespace heapstress
