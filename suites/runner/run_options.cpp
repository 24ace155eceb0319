#include "suites/runner/run_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "harness/app/allocator_choice.hpp"
#include "harness/app/case_options.hpp"
#include "reports/json/result_file.hpp"
#include "suites/runner/spellings.hpp"

namespace heapstress {
namespace {

constexpr uint64_t kMaxJobs = 1024;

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

void add_statuses(const std::string& value, suites::Criteria& criteria) {
  suites::StatusFilter& filter = criteria.status ? *criteria.status : criteria.status.emplace();
  for (const std::string_view word : suites::split(value, ',')) {
    const std::string status = suites::lower_case(word);
    if (status != "pass" && status != "fail" && status != "error" && status != "notrun") {
      throw UsageError(fmt::format("--status: '{}' is not pass, fail, error or notRun", word));
    }
    filter.wanted.insert(status);
  }
}

void add_variables(const std::string& value, TestSetup& setup) {
  for (const std::string_view entry : suites::split(value, ',')) {
    const size_t equals = entry.find('=');
    const std::string name(entry.substr(0, equals));
    if (name.empty()) throw UsageError(fmt::format("--env: '{}' is not NAME or NAME=VALUE", entry));
    if (equals != std::string_view::npos) {
      setup.environment[name] = entry.substr(equals + 1);
    } else if (const char* inherited = std::getenv(name.c_str())) {
      setup.environment[name] = inherited;
    }
  }
}

void set_ignore_rule(const std::string& rule, RunOptions& options) {
  if (rule != "error" && rule != "quiet" && rule != "run") {
    throw UsageError(fmt::format("--ignore: '{}' is not error, quiet or run", rule));
  }
  if (rule == "quiet") options.criteria.keyword_expressions.emplace_back("!ignore");
  options.setup.run_ignored = rule == "run";
}

void add_selection_options(OptionParser& parser, RunOptions& options) {
  suites::Criteria& criteria = options.criteria;
  parser.add_switch("list,l", options.list_only, "print the selected tests, and run none");
  parser.add_list("keywords,k", "EXPR", criteria.keyword_expressions,
                  "only tests whose keywords match, as 'g1 & !stress' (-k:)");
  parser.add_value(
      "exclude", "FILE", [&](const std::string& file) { criteria.exclude_lists.emplace_back(file); },
      "leave out the tests of a problem list (-exclude:)");
  parser.add_value(
      "match", "FILE", [&](const std::string& file) { criteria.match_lists.emplace_back(file); },
      "only the tests of a problem list (-match:)");
  parser.add_switch("verify-exclude", criteria.refuse_stale_lines,
                    "make a stale line of such a list an error");
  parser.add_value(
      "status", "LIST", [&](const std::string& value) { add_statuses(value, criteria); },
      "only tests whose last result was pass, fail, error or notRun (-status:)");
  parser.add_value(
      "ignore", "RULE", [&](const std::string& rule) { set_ignore_rule(rule, options); },
      "what @ignore means: error (the default), quiet or run (-ignore:)");
  add_shard_option(parser, criteria.shard);
}

void add_execution_options(OptionParser& parser, RunOptions& options) {
  const auto store_jobs = [&](const std::string& value) {
    options.capacity.jobs =
        value == "auto" ? suites::usable_cores() : parse_count_in(value, "--jobs", 1, kMaxJobs);
  };
  parser.add_value("jobs,j", "N", store_jobs,
                   "most tests at once, memory allowing; by default one a core (-conc:)");
  parser.add_count("repeat", options.attempts.repeat, "run each test N times", 1);
  parser.add_count("retries", options.attempts.retries,
                   "run a failed test up to N more times; a pass is flaky");
  parser.add_switch("allow-flaky", options.allow_flaky, "a flaky test does not fail the run");
  parser.add_switch("fail-fast", options.attempts.fail_fast, "start nothing more after a failure");
  add_factor_option(parser, "timeout-factor", options.setup.timeout_factor,
                    "multiplies every time limit (-timeoutFactor:)");
  parser.add_value(
      "env", "NAME[=VALUE]", [&](const std::string& value) { add_variables(value, options.setup); },
      "a variable for the tests (-e:)");
  parser.add_switch("retain", options.setup.retain_scratch, "keep the working folders of tests that pass");
}

}  // namespace

RunOptions parse_run_options(const Arguments& arguments) {
  RunOptions options{.setup = {.seed = fresh_seed()}};
  TestSetup& setup = options.setup;
  const uint64_t unchosen_seed = setup.seed;
  std::string base_folder;
  OptionParser parser;
  add_allocator_option(parser, setup.allocator);
  add_out_option(parser, options.out);
  add_seed_option(parser, setup.seed);
  add_selection_options(parser, options);
  parser.add_text("dir", "DIR", base_folder, "where relative targets start (-dir:)");
  add_execution_options(parser, options);
  const auto store_flags = [&](const std::string& value) {
    std::ranges::copy(suites::split_words(value), std::back_inserter(setup.flags));
  };
  parser.add_value("vm-options", "FLAGS", store_flags,
                   "the same as giving the flags themselves (-vmoption:)");
  add_stress_options(parser, setup.stress);
  add_mode_options(parser, setup.modes);
  const ParsedArguments parsed = parser.parse(translate_stress_options(translate_jtreg_options(arguments)));

  if (parsed.operands.empty())
    throw UsageError("name a test, a folder, or a bundled suite: smoke, reference or stress");
  for (const std::string& target : parsed.operands) {
    options.criteria.targets.push_back(std::filesystem::path(base_folder) / target);
  }
  setup.flags.insert(setup.flags.end(), parsed.allocator_flags.begin(), parsed.allocator_flags.end());
  if (!setup.allocator.empty()) setup.allocator = choose_allocator(setup.allocator, setup.flags).name;
  options.attempts.vary_seeds = setup.seed == unchosen_seed;
  if (options.criteria.status) options.criteria.status->previous = last_verdicts(options.out);
  return options;
}

}  // namespace heapstress
