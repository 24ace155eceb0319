// Each test is one run of jtreg, whose clock decides what is a timeout. HangReporter.java then tells us
// through the channel, while the test's processes still live.
#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <sstream>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/model/finding.hpp"
#include "harness/supervise/process.hpp"
#include "suites/runner/action_run.hpp"

namespace heapstress {
namespace {

namespace fs = std::filesystem;

std::string variable(const Options& options, const std::string& name) {
  const auto given = options.common.environment.find(name);
  return given != options.common.environment.end() ? given->second : environment_variable(name);
}

// The user's jtreg with the JDK under test, or else why there is none.
struct Jtreg {
  std::string obstacle;
  std::string program;
  CaseSpec jvm;
  std::string jdk_home;
};

Jtreg find_jtreg(const Options& options) {
  const std::string& chosen = options.common.allocator;
  const std::string home = variable(options, "JT_HOME");
  Jtreg jtreg{
      .program = find_program("jtreg", home.empty() ? variable(options, "PATH") : home + "/bin"),
      .jvm = {.allocator = chosen.empty() ? "hotspot" : chosen, .environment = options.common.environment}};
  if (chosen.empty() && std::ranges::count(bundled_plugins(), "hotspot") == 0) {
    return {"a Java test needs the hotspot plugin; install default-jdk-headless and build again"};
  }
  const AllocatorInfo& allocator = describe_allocator(jtreg.jvm);
  jtreg.jdk_home = allocator.jdk_home;
  if (!allocator.capabilities.contains("jdk")) return {"a Java test needs a JVM, as in '-a hotspot'"};
  if (jtreg.jdk_home.empty()) return {allocator.summary};
  if (jtreg.program.empty())
    return {"a Java test needs jtreg; install jtreg7, or set JT_HOME to a folder with bin/jtreg"};
  return jtreg;
}

bool is_in_suite(const suites::TestDescription& test) {
  return fs::exists(test.settings->root / "TEST.ROOT");
}

ProcessSpec jtreg_process(const Jtreg& jtreg, const Options& options, const fs::path& folder) {
  ProcessSpec spec{.argv = {jtreg.program, "-J-XX:TieredStopAtLevel=1", "-jdk:" + jtreg.jdk_home,
                            "-workDir:" + (folder / "jtreg").string(), "-noreport"},
                   .environment = options.common.environment,
                   .folder = folder};
  spec.environment["JAVA_HOME"] = jtreg.jdk_home;
  for (const std::string& flag : options.common.flags) spec.argv.push_back("-vmoption:" + flag);
  for (const auto& [name, value] : options.common.environment) spec.argv.push_back("-e:" + name);
  for (const std::string& name : options.passed_variables) spec.argv.push_back("-e:" + name);
  if (const std::string path = variable(options, "TESTNATIVEPATH"); !path.empty()) {
    spec.argv.push_back("-nativepath:" + path);
  }
  return spec;
}

// The first of its kind that jtreg left in its work folder, or an empty path.
fs::path find_file(const fs::path& work, const RE2& name) {
  std::error_code no_folder;
  for (const auto& entry : fs::recursive_directory_iterator(work, no_folder)) {
    if (RE2::FullMatch(entry.path().filename().native(), name)) return entry;
  }
  return {};
}

void fail(CaseResult& result, Verdict verdict, const char* kind, const std::string& message) {
  result.verdict = verdict;
  result.findings.push_back(make_finding(kind, message));
}

// By the last line of the .jtr file, as "test result: Failed. Execution failed: ...".
void judge_record(const fs::path& record_file, CaseResult& result) {
  const std::string record = read_file(record_file);
  const std::string last = record.substr(std::min(record.size(), record.rfind("\ntest result: ")));
  std::string status, words;
  RE2::PartialMatch(last, RE2(R"(test result: ([\w ]+)\. ?(.*))", RE2::Latin1), &status, &words);
  const fs::path crash_log = find_file(record_file.parent_path(), R"(hs_err_pid\d+\.log)");
  if (status == "Passed") {
    result.verdict = words.starts_with("Skipped") ? Verdict::kSkipped : Verdict::kPassed;
    if (result.verdict == Verdict::kSkipped) result.reason = words;
    return;
  }
  result.files["jtr"] = record_file;
  result.output = end_of_output(record);
  if (status != "Failed") {
    result.verdict = Verdict::kError;
    result.reason = words;
  } else if (!crash_log.empty() && words.starts_with("Unexpected exit")) {
    std::string frame;
    RE2::PartialMatch(read_file(crash_log), RE2("# Problematic frame:\n# (.*)", RE2::Latin1), &frame);
    result.files["hs_err"] = crash_log;
    fail(result, Verdict::kCrashed, "crash", "The JVM crashed" + (frame.empty() ? "" : " in " + frame));
  } else {
    fail(result, Verdict::kFailed, words.starts_with("Compilation failed") ? "compile-error" : "assertion",
         words);
  }
}

}  // namespace

CaseResult run_java_test(const suites::TestDescription& test, const Options& options, Campaign& campaign,
                         const fs::path& folder) {
  constexpr int kNoTestsSelected = 1;
  if (!is_in_suite(test))
    return {.verdict = Verdict::kSkipped, .reason = "jtreg runs no Java test without a TEST.ROOT"};
  const Jtreg jtreg = find_jtreg(options);
  if (!jtreg.obstacle.empty()) return {.verdict = Verdict::kSkipped, .reason = jtreg.obstacle};
  ask_jvm(jtreg.jdk_home, options);  // refuses the run's flags once, and not in every test

  ProcessSpec spec = jtreg_process(jtreg, options, folder);
  spec.argv.insert(
      spec.argv.end(),
      {options.retain ? "-retain:all" : "-retain:fail,error", "-ignore:" + options.ignore_rule,
       fmt::format("-timeoutFactor:{}", options.timeout_factor), "-timeoutHandler:heapstress.HangReporter",
       "-timeoutHandlerDir:" + (installation::plugin_folder() / "jtreg-handler.jar").string(),
       fmt::format("-Djdk.test.lib.random.seed={}", options.common.seed & INT64_MAX), test.target()});
  spec.timeout_seconds = options.common.timeout_seconds * options.timeout_factor;
  spec.stop_at_ns = campaign.stop_at_ns;
  spec.max_resident_bytes = options.common.max_resident_bytes;
  std::optional<std::vector<ThreadStack>> hung_stacks;
  spec.on_channel_line = [&](std::string_view jtreg_process_id, RunningProcess& process) {
    hung_stacks =
        freeze_and_take_stacks(static_cast<pid_t>(parse_count(jtreg_process_id, "jtreg's process id")));
    process.stop();
  };
  const ProcessResult ended = run_process(spec);

  CaseResult result{.peak_resident_bytes = ended.peak_resident_bytes};
  const fs::path record = find_file(folder / "jtreg", R"(.*\.jtr)");
  if (hung_stacks) {
    fail(result, Verdict::kTimedOut, "hang",
         test.file.filename().string() + " was still running at its time limit");
    result.findings.back().stacks = std::move(*hung_stacks);
    if (fs::exists(folder / "java-stacks.txt")) result.files["java_stacks"] = folder / "java-stacks.txt";
  } else if (ended.ending != Ending::kExited) {
    result = judge_process(spec, ended, "jtreg", folder);
  } else if (!record.empty()) {
    judge_record(record, result);
  } else {
    result.verdict =
        ended.exit_code == kNoTestsSelected && ended.output.find("no tests selected") != std::string::npos
            ? Verdict::kSkipped
            : Verdict::kError;
    result.reason = "jtreg did not run it: " + join(split_words(end_of_output(ended.output)));
  }
  if (!is_failure(result.verdict) && !options.retain) fs::remove_all(folder / "jtreg");
  result.allocator = jtreg.jvm.allocator;
  result.flags = options.common.flags;
  result.identity = describe_allocator(jtreg.jvm).parts;
  return result;
}

std::optional<std::set<const suites::TestDescription*>> refused_by_jtreg(
    const std::vector<const suites::TestDescription*>& tests, const Options& options) {
  const Jtreg jtreg = find_jtreg(options);
  if (!jtreg.obstacle.empty()) return std::nullopt;
  ask_jvm(jtreg.jdk_home, options);
  std::map<fs::path, std::vector<const suites::TestDescription*>> by_root;
  for (const suites::TestDescription* test : tests) {
    if (is_in_suite(*test)) by_root[test->settings->root].push_back(test);
  }
  std::set<const suites::TestDescription*> refused;
  for (const auto& [root, of_suite] : by_root) {
    const ScratchFolder scratch;
    std::set<std::string> files;  // a path goes to a stream in quotes, with the escapes that jtreg reads
    for (const suites::TestDescription* test : of_suite)
      files.insert((std::ostringstream() << test->file).str());
    write_file(scratch.path() / "files", join({files.begin(), files.end()}, "\n"));
    ProcessSpec spec = jtreg_process(jtreg, options, scratch.path());
    spec.argv.insert(spec.argv.end(), {"-listtests", "@files"});
    spec.max_output_bytes = 256 * kMiB;
    const ProcessResult listing = run_process(spec);
    if (listing.output.find("Tests found: ") == std::string::npos) {
      throw FileError(fmt::format("jtreg cannot list the tests of {}: {}", root.string(),
                                  trim(end_of_output(listing.output))));
    }
    const std::vector<std::string_view> lines = split(listing.output, '\n');
    const std::set<std::string_view> listed(lines.begin(), lines.end());
    for (const suites::TestDescription* test : of_suite) {
      if (!listed.contains(fs::path(test->target()).lexically_relative(root).native()) &&
          !listed.contains(test->file.lexically_relative(root).native())) {
        refused.insert(test);
      }
    }
  }
  return refused;
}

const std::string& ask_jvm(const std::string& jdk_home, const Options& options) {
  ProcessSpec spec{
      .argv = {jdk_home + "/bin/java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+UnlockExperimentalVMOptions"},
      .environment = options.common.environment};
  spec.argv.insert(spec.argv.end(), options.common.flags.begin(), options.common.flags.end());
  spec.argv.insert(spec.argv.end(), {"-XX:+PrintFlagsFinal", "-XshowSettings:properties", "-version"});

  static std::mutex mutex;
  static std::map<Arguments, std::string> answers;
  const std::lock_guard lock(mutex);
  if (const auto known = answers.find(spec.argv); known != answers.end()) return known->second;
  spec.separate_errors = true;
  spec.max_output_bytes = 16 * kMiB;
  const ProcessResult ended = run_process(spec);
  if (!ended.succeeded()) {
    const std::string said = ended.errors.empty() ? ended.output : ended.errors;
    throw UsageError("the JVM did not start: " + join(split_words(end_of_output(said))));
  }
  return answers[spec.argv] = ended.output + ended.errors;
}

}  // namespace heapstress
