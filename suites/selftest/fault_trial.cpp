#include "suites/selftest/fault_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "harness/base/clock.hpp"
#include "harness/base/machine.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/supervise/interrupt.hpp"
#include "suites/certify/certification.hpp"

namespace heapstress {
namespace {

// These fail a case too, but they blame the workload, so they are no catch.
bool blames_allocator(const Finding& finding) {
  return finding.grade != Grade::kNote && finding.kind != "out-of-memory";
}

// The cases that passed are thousands in all, and prove nothing.
void remove_case_folders(const ResultFolder& results, const std::string& prefix, const std::string& kept_id) {
  for (const auto& entry : std::filesystem::directory_iterator(results.path() / "cases")) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name != kept_id) std::filesystem::remove_all(entry.path());
  }
}

CaseResult judge_failure(CaseResult failure, const std::string& case_name) {
  const auto finding = std::ranges::find_if(failure.findings, blames_allocator);
  if (finding == failure.findings.end()) {
    failure.verdict = Verdict::kError;
    failure.reason = fmt::format("{} failed without blaming the allocator {}", case_name, failure.reason);
  } else {
    failure.verdict = Verdict::kPassed;
    failure.reason = fmt::format("{} in {}", finding->kind, case_name);
  }
  return failure;
}

}  // namespace

CaseResult try_to_catch(const KnownFault& fault, Campaign& campaign) {
  const uint64_t seed = campaign.options().common.seed;
  CertificationRequest request{.common = with_allocator({.seed = seed}, fault.library),
                               .fail_fast = true,
                               .case_id_prefix = fault.name + "."};
  // These faults are the ones that the other requirements miss.
  if (find_allocator(request.common.allocator).is_instrumented) request.only_requirements = {"schedules"};
  const uint64_t start_ns = now_ns();
  std::optional<CaseResult> failure;
  uint64_t cases = 0;
  double seconds = 0;
  certify(request, campaign, [&](const CaseResult& result, Shown) {
    if (failure && failure->verdict != Verdict::kError) return;
    ++cases;
    seconds = seconds_since(start_ns);
    if (is_failure(result.verdict)) failure = result;
  });
  remove_case_folders(campaign.folder(), request.case_id_prefix, failure ? failure->id : "");

  CaseResult result{.allocator = request.common.allocator};
  if (failure) {
    result = judge_failure(*failure, failure->id.substr(request.case_id_prefix.size()));
  } else {
    result.verdict = interrupted() ? Verdict::kNotRun : Verdict::kFailed;
    result.reason = interrupted() ? "interrupted" : fmt::format("not caught in {} cases", cases);
    if (fault.needs_concurrency && usable_cores() == 1 && !interrupted()) {
      result.verdict = Verdict::kNotRun;
      result.reason = "untested: one processor did not show this race";
    }
    result.rerun = heapstress_command({"selftest", fault.name, "--seed", std::to_string(seed)});
  }
  result.id = fault.name;
  result.seed = seed;
  result.seconds = seconds;
  result.counts["certification_cases"] = cases;
  result.keywords = {fault.kind, fault.sound};
  if (fault.needs_concurrency) result.keywords.emplace_back("concurrent");
  return result;
}

}  // namespace heapstress
