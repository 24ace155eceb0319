#include "suites/runner/test_runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "harness/app/allocator_choice.hpp"
#include "harness/app/case_options.hpp"
#include "harness/base/clock.hpp"
#include "harness/base/files.hpp"
#include "harness/base/installation.hpp"
#include "harness/supervise/run_case.hpp"
#include "suites/runner/action_run.hpp"

namespace heapstress {
namespace {

namespace fs = std::filesystem;
using suites::ActionType;

AllocatorInfo describe_once(const std::string& allocator) {
  static std::mutex mutex;
  static std::map<std::string, AllocatorInfo> described;
  const std::lock_guard lock(mutex);
  if (!described.contains(allocator)) {
    const AllocatorChoice choice = choose_allocator(allocator, {});
    described[allocator] = choice.kind == AllocatorKind::kMalloc
                               ? AllocatorInfo{.name = fs::path(allocator).filename()}
                               : describe_allocator(choice.name);
  }
  return described[allocator];
}

std::string rerun_command(const suites::TestDescription& test, const TestSetup& setup) {
  Arguments words = {"run", test.target()};
  if (!setup.allocator.empty()) words.insert(words.end(), {"-a", choose_allocator(setup.allocator, {}).name});
  for (const std::string& flag : setup.flags)
    words.push_back(flag.starts_with("-X") ? flag : "-vmoption:" + flag);
  const Arguments shared = stress_arguments({.seed = setup.seed,
                                             .threads = static_cast<uint32_t>(setup.stress.threads),
                                             .seconds = setup.stress.seconds,
                                             .iterations = setup.stress.iterations,
                                             .modes = setup.modes});
  words.insert(words.end(), std::ranges::find(shared, "--seed"), shared.end());
  for (const auto& [option, factor] : {std::pair{"--timeout-factor", setup.timeout_factor},
                                       {"--threads-factor", setup.stress.threads_factor},
                                       {"--iterations-factor", setup.stress.iterations_factor}}) {
    if (factor != 1) words.insert(words.end(), {option, fmt::format("{}", factor)});
  }
  for (const auto& [name, value] : setup.environment) {
    // A value that came from the user's environment may be a secret, and stays there.
    const char* inherited = std::getenv(name.c_str());
    words.insert(
        words.end(),
        {"--env", inherited != nullptr && inherited == value ? name : fmt::format("{}={}", name, value)});
  }
  if (setup.run_ignored) words.emplace_back("-ignore:run");
  return heapstress_command(words);
}

// Only a plain failure can be the expected one: a crash, a hang or a test that never did its work is not.
void expect_failure(const suites::Action& action, CaseResult& result) {
  const auto never_ran_through = [&](const Finding& finding) {
    return finding.kind == "early-exit" || finding.kind == "no-stress" ||
           (finding.kind == "compile-error" && action.type != ActionType::kCompile);
  };
  if (result.verdict == Verdict::kPassed) {
    result.verdict = Verdict::kFailed;
    result.findings.push_back({.kind = "unexpected-pass",
                               .grade = Grade::kDefect,
                               .message = fmt::format("'{}' passed, and should have failed", action.text)});
  } else if (result.verdict == Verdict::kFailed && std::ranges::none_of(result.findings, never_ran_through)) {
    result.verdict = Verdict::kPassed;
    result.findings.clear();
    result.output.clear();
  }
}

class TestRun {
 public:
  TestRun(const suites::TestDescription& test, const TestSetup& setup, const fs::path& folder)
      : test_(test), setup_(setup), folder_(fs::absolute(folder)), scratch_(folder_ / "scratch") {}

  CaseResult run() {
    if (!test_.error.empty()) return {.verdict = Verdict::kError, .reason = test_.error};
    if (test_.is_java())
      return {.verdict = Verdict::kSkipped, .reason = "Java tests are listed, but not run"};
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
    if (!is_failure(total_.verdict) && !setup_.retain_scratch) fs::remove_all(scratch_, kept);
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
      return dispatch({test_, action, setup_, folder, scratch_});
    } catch (const std::runtime_error& fault) {
      if (written.type != ActionType::kShell) refuse_unusable_setup();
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
        if (setup_.run_ignored) return std::nullopt;
        return CaseResult{.verdict = Verdict::kError, .reason = "Test ignored: " + suites::join(words)};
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

  // Throws if the allocator fails with the run's flags alone, since the fault is then not the test's.
  void refuse_unusable_setup() const {
    Arguments flags = setup_.flags;
    std::erase_if(flags, [](const std::string& flag) { return !flag.starts_with("-X"); });
    const AllocatorChoice choice = choose_allocator(setup_.allocator, flags);
    if (choice.kind == AllocatorKind::kMalloc) return;
    const fs::path probe = folder_ / "probe";
    fs::create_directory(probe);
    write_file(probe / "script", "t0 drop r0\n");
    run_case({.kind = CaseKind::kScript,
              .workload = probe / "script",
              .allocator = choice.name,
              .flags = choice.flags},
             probe);
    fs::remove_all(probe);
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
    return platform_for(setup_).value(name, test_);
  }

  // The last action's files keep the plain roles. A later pass does not hide a skip.
  void absorb(CaseResult result) {
    for (const auto& [role, file] : result.files) {
      if (total_.files.contains(role))
        total_.files[fmt::format("{}.{}", role, actions_run_)] = total_.files[role];
      total_.files[role] = file;
    }
    ++actions_run_;
    for (const auto& [name, count] : result.counts) {
      uint64_t& total = total_.counts[name];
      total = name.find("max") != std::string::npos ? std::max(total, count) : total + count;
    }
    total_.findings.insert(total_.findings.end(), result.findings.begin(), result.findings.end());
    total_.peak_resident_bytes = std::max(total_.peak_resident_bytes, result.peak_resident_bytes);
    if (!result.allocator.empty()) {
      total_.allocator = result.allocator;
      total_.flags = result.flags;
    }
    if (result.verdict == Verdict::kPassed) return;
    total_.verdict = result.verdict;
    total_.reason = result.reason;
    total_.output = result.output;
  }

  const suites::TestDescription& test_;
  const TestSetup& setup_;
  const fs::path folder_;
  const fs::path scratch_;
  std::vector<fs::path> helpers_;
  size_t actions_run_ = 0;
  CaseResult total_{.verdict = Verdict::kPassed};
};

uint64_t heap_bytes_in(const Arguments& words, uint64_t otherwise) {
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    for (const std::string_view option : {"-Xmx", "-XX:MaxHeapSize="}) {
      if (word->starts_with(option)) return parse_size_bytes(word->substr(option.size()), *word);
    }
  }
  return otherwise;
}

}  // namespace

fs::path bundled_suites_folder() { return installation::data_folder() / "suites"; }

suites::Platform platform_for(const TestSetup& setup) {
  return {setup.allocator, setup.flags, describe_once};
}

suites::Selection select_and_warn(suites::Criteria criteria, const TestSetup& setup) {
  criteria.bundled_suites = bundled_suites_folder();
  suites::Warnings warnings;
  suites::Selection selection = suites::select(criteria, platform_for(setup), warnings);
  for (const std::string& warning : warnings) fmt::print(stderr, "warning: {}\n", warning);
  return selection;
}

std::vector<suites::TestDescription> select_tests(const Arguments& targets, const TestSetup& setup) {
  std::vector<suites::TestDescription> tests;
  for (suites::Candidate& candidate : select_and_warn({.targets = targets}, setup).candidates) {
    if (candidate.exclusion == suites::Exclusion::kNone) tests.push_back(std::move(candidate.test));
  }
  return tests;
}

CaseResult run_test(const suites::TestDescription& test, const TestSetup& setup,
                    const fs::path& case_folder) {
  const uint64_t start_ns = now_ns();
  CaseResult result = TestRun(test, setup, case_folder).run();
  result.id = test.id;
  if (result.allocator.empty()) result.allocator = setup.allocator;
  result.seed = setup.seed;
  result.seconds = seconds_since(start_ns);
  result.keywords.assign(test.keywords.begin(), test.keywords.end());
  if (is_failure(result.verdict)) result.rerun = rerun_command(test, setup);
  return result;
}

uint64_t memory_needed_bytes(const suites::TestDescription& test, const TestSetup& setup) try {
  constexpr uint64_t kScriptBytes = 16 * kMiB, kWorkerBytes = 256 * kMiB, kUsualHeapBytes = 64 * kMiB;
  constexpr uint64_t kLargestHeapBytes = 1024 * kGiB;
  uint64_t most = kScriptBytes;
  for (const suites::Action& action : test.actions) {
    if (action.type == ActionType::kShell) continue;
    const Arguments& own = action.type == ActionType::kStress ? action.words : action.flags;
    const uint64_t heap_bytes = heap_bytes_in(own, heap_bytes_in(setup.flags, kUsualHeapBytes));
    // The shadow graph can take as much again as the heap.
    most = std::max(most, kWorkerBytes + 2 * std::min(heap_bytes, kLargestHeapBytes));
  }
  return most;
} catch (const UsageError&) {
  return 0;  // the size is misspelt, so no heap will be made
}

}  // namespace heapstress
