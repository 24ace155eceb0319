#include "suites/runner/attempts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/base/random.hpp"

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

}  // namespace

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

}  // namespace heapstress
