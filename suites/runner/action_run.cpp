#include "suites/runner/action_run.hpp"

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"

namespace heapstress {
namespace {

std::string exit_code_text(int code) {
  constexpr int kShellSignalBase = 128;
  const int signal = code - kShellSignalBase;
  if (signal <= 0 || signal > SIGSYS) return fmt::format("exit code {}", code);
  return fmt::format("exit code {}, as a shell does after a command is killed by {}", code,
                     signal_name(signal));
}

// jtreg's variables, and ours. The rest of the user's environment stays out, so that it changes no verdict.
std::map<std::string, std::string> script_environment(const ActionRun& run) {
  const std::vector<std::filesystem::path> sources = run.source_folders();
  const std::string flags = join(run.options.common.flags);
  std::map<std::string, std::string> environment = run.options.common.environment;
  for (const std::string& name : run.options.passed_variables) {
    if (const char* value = std::getenv(name.c_str())) environment.emplace(name, value);
  }
  environment.insert({
      {"TESTFILE", run.test.file},
      {"TESTSRC", sources.front()},
      {"TESTSRCPATH", join({sources.begin(), sources.end()}, ":")},
      {"TESTROOT", run.test.settings->root},
      {"TESTCLASSES", run.scratch},
      {"TESTCLASSPATH", run.scratch},
      {"TESTVMOPTS", flags},
      {"TESTJAVAOPTS", ""},
      {"TESTTIMEOUTFACTOR", fmt::format("{:#}", run.options.timeout_factor)},
      {"FS", "/"},
      {"PS", ":"},
      {"NULL", "/dev/null"},
      {"HEAPSTRESS", installation::prefix() / "bin/heapstress"},
      {"HEAPSTRESS_ALLOCATOR", run.options.common.allocator},
      {"HEAPSTRESS_SEED", std::to_string(run.options.common.seed)},
  });
  for (const char* name : {"PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "JAVA_HOME"}) {
    if (const char* value = std::getenv(name)) environment.emplace(name, value);
  }
  if (const auto java = environment.find("JAVA_HOME"); java != environment.end())
    environment.insert({{"TESTJAVA", java->second}, {"COMPILEJAVA", java->second}});
  return environment;
}

// The shell takes a carriage return or a byte-order mark for part of a command, so it gets a clean copy of
// such a script, under the original's name.
Arguments script_command(const std::filesystem::path& script, const std::filesystem::path& folder) {
  const std::string text = read_file(script);
  const std::string clean = suites::normalize_text(text);
  const size_t first_line = clean.find('\n');
  if (text.compare(0, first_line + 1, clean, 0, first_line + 1) == 0 &&
      text.find("\r\n") == std::string::npos) {
    return {"sh", script};
  }
  write_file(folder / "script", clean);
  return {"sh", "-c", ". " + shell_words({folder / "script"}), script};
}

}  // namespace

double ActionRun::timeout_seconds() const {
  const auto seconds = static_cast<double>(action.timeout_seconds.value_or(test.settings->timeout_seconds));
  return (options.common.timeout_seconds > 0 ? options.common.timeout_seconds : seconds) *
         options.timeout_factor;
}

std::vector<std::filesystem::path> ActionRun::source_folders() const {
  std::vector<std::filesystem::path> folders = {test.file.parent_path()};
  for (const std::filesystem::path library : test.libraries) {
    const auto base = library.is_absolute() ? test.settings->root : test.file.parent_path();
    const auto path = plain_path(base / library.relative_path());
    // A header from OpenJDK names libraries of Java classes, which a C++ test does without.
    if (std::filesystem::exists(path)) {
      folders.push_back(path);
    } else if (action.type == suites::ActionType::kShell) {
      throw FileError(fmt::format("cannot find the library {}", library.string()));
    }
  }
  return folders;
}

std::optional<std::filesystem::path> ActionRun::find_source(const std::string& name) const {
  for (const std::filesystem::path& candidate : source_folders()) {
    if (std::filesystem::is_regular_file(candidate / name)) return candidate / name;
  }
  return std::nullopt;
}

CaseResult judge_process(const ProcessSpec& spec, const ProcessResult& ended, const std::string& subject,
                         const std::filesystem::path& folder) {
  CaseResult result{.verdict = Verdict::kPassed, .peak_resident_bytes = ended.peak_resident_bytes};
  const auto fail = [&](Verdict verdict, const char* kind, const std::string& what) {
    result.verdict = verdict;
    result.findings.push_back(
        {.kind = kind, .grade = Grade::kDefect, .message = subject + " " + what, .stacks = ended.stacks});
    result.output = end_of_output(ended.output);
  };
  if (ended.ending == Ending::kStopped) {
    result.verdict = Verdict::kNotRun;
    result.reason = stop_reason(spec);
  } else if (ended.ending == Ending::kSignaled && ended.signal == SIGKILL) {
    result.verdict = Verdict::kNotRun;
    result.reason = subject + " got SIGKILL, perhaps from the kernel's memory killer";
  } else if (ended.ending == Ending::kSignaled) {
    fail(Verdict::kCrashed, "crash", "was killed by " + signal_name(ended.signal));
  } else if (ended.ending == Ending::kTimedOut) {
    fail(Verdict::kTimedOut, "hang",
         fmt::format("was still running at its time limit of {:g} s", spec.timeout_seconds));
  } else if (ended.ending == Ending::kOutOfMemory) {
    fail(Verdict::kFailed, "memory-limit", "passed its limit of " + format_bytes(spec.max_resident_bytes));
  } else if (!ended.succeeded()) {
    fail(Verdict::kFailed, "exit-code", "ended with " + exit_code_text(ended.exit_code));
  }
  if (!ended.output.empty()) write_file(result.files["output"] = folder / "output.log", ended.output);
  return result;
}

CaseResult run_shell_action(const ActionRun& run) {
  const std::string& name = run.action.words.front();
  const std::filesystem::path script = run.test.file.parent_path() / name;
  ProcessSpec spec{.argv = script_command(script, run.folder),
                   .environment = script_environment(run),
                   .inherit_environment = false,
                   .folder = run.scratch,
                   .timeout_seconds = run.timeout_seconds(),
                   .stop_at_ns = run.campaign.stop_at_ns,
                   .max_resident_bytes = run.options.common.max_resident_bytes,
                   .max_output_bytes = run.test.settings->max_output_bytes};
  spec.argv.insert(spec.argv.end(), run.action.words.begin() + 1, run.action.words.end());
  return judge_process(spec, run_process(spec), name, run.folder);
}

}  // namespace heapstress
