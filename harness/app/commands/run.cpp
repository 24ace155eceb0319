#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "harness/supervise/interrupt.hpp"
#include "suites/runner/run_options.hpp"

namespace heapstress {
namespace {

using suites::Candidate;
using suites::Exclusion;

CaseResult case_not_run(const suites::TestDescription& test, const TestSetup& setup, std::string reason) {
  return {.id = test.id,
          .allocator = setup.allocator,
          .seed = setup.seed,
          .reason = std::move(reason),
          .keywords = {test.keywords.begin(), test.keywords.end()}};
}

// jtreg's line, in which a crash is a failure and a timeout an error. Skips are not among the passes.
std::string jtreg_summary(const std::vector<CaseResult>& cases, const std::vector<Candidate>& candidates) {
  const auto ended = [&](Verdict verdict) {
    return std::ranges::count(cases, verdict, &CaseResult::verdict);
  };
  const auto left_out = [&](Exclusion why) {
    return std::ranges::count(candidates, why, &Candidate::exclusion);
  };
  const auto verdicts = std::ssize(cases) - ended(Verdict::kNotRun);
  const std::pair<const char*, ptrdiff_t> parts[] = {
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
  for (const auto& [label, count] : parts) {
    if (count > 0) shown.push_back(fmt::format("{}: {}", label, count));
  }
  return "Test results: " + suites::join(shown, "; ");
}

int list_tests(const std::vector<Candidate>& candidates, const TestSetup& setup, ResultFolder& results) {
  std::string listing;
  size_t found = 0;
  for (const auto& [test, exclusion, reason] : candidates) {
    const bool is_selected = exclusion == Exclusion::kNone;
    const std::string own_reason = test.error.empty() ? "only listed" : test.error;
    CaseResult& result =
        results.result().cases.emplace_back(case_not_run(test, setup, is_selected ? own_reason : reason));
    result.selected = is_selected;
    if (!is_selected) continue;
    if (!test.error.empty()) fmt::print(stderr, "warning: {}\n", test.error);
    listing += test.id + "\n";
    ++found;
  }
  const int code = results.finish({}, fmt::format("{}Tests found: {}", listing, found));
  return code == kExitNothingRan ? kExitPassed : code;
}

// Returns the tests that are left to run. Those of other shards belong in those shards' results.
std::vector<const suites::TestDescription*> record_exclusions(const std::vector<Candidate>& candidates,
                                                              const TestSetup& setup, ResultFolder& results) {
  std::vector<const suites::TestDescription*> selected;
  for (const auto& [test, exclusion, reason] : candidates) {
    if (exclusion == Exclusion::kNone) {
      selected.push_back(&test);
    } else if (exclusion != Exclusion::kOtherShard) {
      results.add(case_not_run(test, setup, reason), exclusion != Exclusion::kRequirements);
    }
  }
  return selected;
}

void run_tests(const std::vector<const suites::TestDescription*>& tests, const RunOptions& options,
               ResultFolder& results) {
  std::vector<suites::JobNeeds> needs;
  needs.reserve(tests.size());
  for (const auto* test : tests)
    needs.push_back({memory_needed_bytes(*test, options.setup), test->is_exclusive()});
  std::atomic<bool> has_failed = false;
  suites::run_scheduled(needs, options.capacity, [&](size_t index) {
    if (interrupted() || (options.attempts.fail_fast && has_failed)) {
      const char* reason = interrupted() ? "interrupted" : "another test had failed";
      return results.add(case_not_run(*tests[index], options.setup, reason), true);
    }
    CaseResult result = run_attempts(*tests[index], options.setup, options.attempts, results);
    if (is_failure(result.verdict) && !(options.allow_flaky && result.verdict == Verdict::kFlaky))
      has_failed = true;
    results.add(std::move(result));
  });
}

int run_run_command(const Arguments& arguments) {
  const RunOptions options = parse_run_options(arguments);
  const suites::Selection selection = select_and_warn(options.criteria, options.setup);
  ResultFolder results(options.out);
  if (options.criteria.shard.count != 0) {
    results.result().shard = options.criteria.shard;
    results.result().shard.selection = selection.fingerprint;
  }
  if (options.list_only) return list_tests(selection.candidates, options.setup, results);

  results.console().print(fmt::format("Seed {}\n", options.setup.seed));
  run_tests(record_exclusions(selection.candidates, options.setup, results), options, results);
  std::vector<CaseResult>& cases = results.result().cases;
  std::ranges::sort(cases, {}, &CaseResult::id);
  return results.finish({.allow_flaky = options.allow_flaky}, jtreg_summary(cases, selection.candidates));
}

const CommandRegistration kRunCommand(
    {"run", "TARGET... [-XFLAG...]",
     "Run jtreg-style tests: a folder, file, file#id, suite:group or bundled suite",
     R"(
    heapstress run smoke
    heapstress run reference -a hotspot -j 2
    heapstress run my-tests -k '!stress' --exclude ProblemList.txt --shard 1/4
    heapstress run stress -stressIterationsFactor 10 -a ./my-collector.so
    heapstress run my-tests/Promotion.cpp#small --repeat 100 --fail-fast)",
     run_run_command});

}  // namespace
}  // namespace heapstress
