#include "suites/runner/action_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"

namespace heapstress {
namespace {

std::string exit_code_text(int code) {
  constexpr int kShellSignalBase = 128;
  const int signal = code - kShellSignalBase;
  if (signal <= 0 || signal > SIGSYS) return fmt::format("exit code {}", code);
  return fmt::format("exit code {}, as a shell does after a command is killed by {}", code,
                     signal_name(signal));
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
  constexpr size_t kExcerptBytes = 4 * kKiB;
  CaseResult result{.verdict = Verdict::kPassed, .peak_resident_bytes = ended.peak_resident_bytes};
  const auto fail = [&](Verdict verdict, const char* kind, const std::string& what) {
    result.verdict = verdict;
    result.findings.push_back(
        {.kind = kind, .grade = Grade::kDefect, .message = subject + " " + what, .stacks = ended.stacks});
    result.output = ended.output.substr(ended.output.size() - std::min(ended.output.size(), kExcerptBytes));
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

}  // namespace heapstress
