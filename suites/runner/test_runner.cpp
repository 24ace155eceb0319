#include "suites/runner/test_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/files.hpp"
#include "harness/campaign/allocator.hpp"
#include "suites/runner/action_run.hpp"

namespace heapstress {
namespace {

namespace fs = std::filesystem;
using suites::ActionType;

// Only a plain failure can be the expected one: a crash, a hang or a test that never did its work is not.
void expect_failure(const suites::Action& action, CaseResult& result) {
  const auto never_ran_through = [&](const Finding& finding) {
    return finding.kind == "early-exit" ||
           (finding.kind == "compile-error" && action.type != ActionType::kCompile);
  };
  if (result.verdict == Verdict::kPassed) {
    result.verdict = Verdict::kFailed;
    result.findings.push_back(
        make_finding("unexpected-pass", fmt::format("'{}' passed, and should have failed", action.text)));
  } else if (result.verdict == Verdict::kFailed && std::ranges::none_of(result.findings, never_ran_through)) {
    result.verdict = Verdict::kPassed;
    result.findings.clear();
    result.output.clear();
  }
}

class TestRun {
 public:
  TestRun(const suites::TestDescription& test, const Options& options, Campaign& campaign,
          const fs::path& folder)
      : test_(test),
        options_(options),
        campaign_(campaign),
        folder_(fs::absolute(folder)),
        scratch_(folder_ / "scratch") {}

  CaseResult run() {
    if (test_.is_java()) return run_java_test(test_, options_, campaign_, folder_);
    if (!test_.error.empty()) return {.verdict = Verdict::kError, .reason = test_.error};
    fs::create_directory(scratch_);
    for (const suites::Action& action : test_.actions) {
      std::optional<CaseResult> result = run_guarded(action);
      if (!result) continue;
      if (action.expects_failure) expect_failure(action, *result);
      absorb(std::move(*result));
      if (is_failure(total_.verdict) || total_.verdict == Verdict::kNotRun) break;
    }
    if (actions_run_ == 0)
      total_ = {.verdict = Verdict::kSkipped, .reason = "none of its actions runs anything"};
    std::error_code kept;
    if (!is_failure(total_.verdict) && !options_.retain) fs::remove_all(scratch_, kept);
    fs::remove(scratch_, kept);
    return std::move(total_);
  }

 private:
  std::optional<CaseResult> run_guarded(const suites::Action& written) {
    try {
      suites::Action action = written;
      for (std::string& word : action.flags) word = substitute(word);
      for (std::string& word : action.words) word = substitute(word);
      const fs::path folder =
          actions_run_ == 0 ? folder_ : folder_ / fmt::format("action-{}", actions_run_ + 1);
      fs::create_directory(folder);
      return dispatch({test_, action, options_, campaign_, folder, scratch_});
    } catch (const std::runtime_error& fault) {
      // If the allocator refuses the run's own flags, the fault is not the test's.
      if (written.type != ActionType::kShell)
        try_allocator(with_allocator(spec_of_run(options_), options_.common.allocator));
      return CaseResult{.verdict = Verdict::kError,
                        .reason = fmt::format("{}:{}: {}", test_.file.string(), written.line, fault.what())};
    }
  }

  // Nothing for an action that has no effect of its own.
  std::optional<CaseResult> dispatch(const ActionRun& run) {
    const Arguments& words = run.action.words;
    switch (run.action.type) {
      case ActionType::kShell:
        return run_shell_action(run);
      case ActionType::kStress:
        return run_stress_action(run);
      case ActionType::kMain:
      case ActionType::kDriver:
        if (words.front().ends_with("ClassFileInstaller")) return std::nullopt;
        return run_program_action(run, helpers_);
      case ActionType::kCompile:
        if (words.back().ends_with(".java")) return std::nullopt;
        return run_compile_action(run, test_.file.parent_path() / words.back());
      case ActionType::kBuild:
        add_helpers(run);
        return std::nullopt;
      case ActionType::kIgnore:
        if (options_.ignore_rule == "run") return std::nullopt;
        return CaseResult{.verdict = Verdict::kError, .reason = "Test ignored: " + join(words)};
      case ActionType::kJavaOnly:
        return CaseResult{.verdict = Verdict::kSkipped, .reason = "it has an action that needs Java"};
      case ActionType::kClean:
        break;
    }
    return std::nullopt;
  }

  // A name with a package and no C++ source is a Java class, left from a header that was brought over.
  void add_helpers(const ActionRun& run) {
    for (const std::string& name : run.action.words) {
      if (const auto source = run.find_source(name + ".cpp")) {
        if (std::ranges::find(helpers_, *source) == helpers_.end()) helpers_.push_back(*source);
      } else if (name.find('.') == std::string::npos) {
        throw FileError(fmt::format("cannot find {}.cpp beside the test or in its libraries", name));
      }
    }
  }

  std::string substitute(std::string word) const {
    for (size_t start = word.find("${"); start != std::string::npos; start = word.find("${", start)) {
      const size_t end = word.find('}', start);
      if (end == std::string::npos) break;
      const std::string value = value_of(word.substr(start + 2, end - start - 2));
      word.replace(start, end + 1 - start, value);
      start += value.size();
    }
    return word;
  }

  std::string value_of(const std::string& name) const {
    if (name == "test.src") return test_.file.parent_path();
    if (name == "test.root") return test_.settings->root;
    if (name == "test.file") return test_.file;
    if (name == "test.name") return test_.id;
    if (name == "test.main.class") return test_.file.stem();
    if (!suites::Platform::defines(name) && !test_.settings->requirement_names.contains(name)) {
      throw UsageError(fmt::format("unknown name in ${{{}}}", name));
    }
    return platform_for(options_).value(name, test_);
  }

  // The last action's files keep the plain roles. A later pass does not hide a skip.
  void absorb(CaseResult result) {
    for (const auto& [role, file] : result.files) {
      if (total_.files.contains(role))
        total_.files[fmt::format("{}.{}", role, actions_run_)] = total_.files[role];
      total_.files[role] = file;
    }
    ++actions_run_;
    add_counts(total_.counts, result.counts);
    total_.findings.insert(total_.findings.end(), result.findings.begin(), result.findings.end());
    total_.peak_resident_bytes = std::max(total_.peak_resident_bytes, result.peak_resident_bytes);
    if (!result.allocator.empty()) {
      total_.allocator = result.allocator;
      total_.flags = result.flags;
      total_.build_id = result.build_id;
      total_.identity = result.identity;
      total_.environment = result.environment;
    }
    if (result.verdict == Verdict::kPassed) return;
    total_.verdict = result.verdict;
    total_.reason = result.reason;
    total_.output = result.output;
  }

  const suites::TestDescription& test_;
  const Options& options_;
  Campaign& campaign_;
  const fs::path folder_;
  const fs::path scratch_;
  std::vector<fs::path> helpers_;
  size_t actions_run_ = 0;
  CaseResult total_{.verdict = Verdict::kPassed};
};

}  // namespace

fs::path bundled_suites_folder() { return installation::data_folder() / "suites"; }

suites::Platform platform_for(const Options& options) {
  const auto describe = [environment = options.common.environment](const std::string& allocator) {
    return describe_allocator({.allocator = allocator, .environment = environment});
  };
  return {options.common.allocator, options.common.flags, describe,
          [&options](const std::string& jdk_home) { return ask_jvm(jdk_home, options); }};
}

suites::Selection select_and_warn(suites::Criteria criteria, const Options& options) {
  criteria.bundled_suites = bundled_suites_folder();
  criteria.ask_jtreg = [&](const auto& tests) { return refused_by_jtreg(tests, options); };
  suites::Warnings warnings;
  suites::Selection selection = suites::select(criteria, platform_for(options), warnings);
  for (const std::string& warning : warnings) fmt::print(stderr, "warning: {}\n", warning);
  return selection;
}

CaseResult run_test(const suites::TestDescription& test, const Options& options, Campaign& campaign,
                    const fs::path& case_folder) {
  const uint64_t start_ns = now_ns();
  CaseResult result = TestRun(test, options, campaign, case_folder).run();
  result.id = test.id;
  if (result.allocator.empty()) result.allocator = options.common.allocator;
  result.seed = options.common.seed;
  result.seconds = seconds_since(start_ns);
  result.keywords.assign(test.keywords.begin(), test.keywords.end());
  if (is_failure(result.verdict)) {
    Options again = options;
    again.common.environment.insert(result.environment.begin(), result.environment.end());
    result.rerun = rerun_command(kInRun, {"run", test.target()}, again);
  }
  return result;
}

JobNeeds needs_of(const suites::TestDescription& test, const Options& options) {
  JobNeeds needs{.memory_bytes = (test.is_java() ? 512 : 16) * kMiB, .exclusive = test.is_exclusive()};
  for (const suites::Action& action : test.actions) {
    if (action.type == ActionType::kShell) continue;
    Arguments flags = options.common.flags;
    std::ranges::copy(action.type == ActionType::kStress ? action.words : action.flags,
                      std::back_inserter(flags));
    needs.memory_bytes = std::max(needs.memory_bytes, memory_needed_bytes(flags));
  }
  return needs;
}

}  // namespace heapstress
