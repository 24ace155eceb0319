#include "harness/supervise/run_case.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/installation.hpp"
#include "harness/model/model_json.hpp"
#include "harness/supervise/interrupt.hpp"
#include "harness/supervise/worker_record.hpp"
#include "harness/trace/jfr/writer.hpp"

namespace heapstress {
namespace {

constexpr double kPatienceSeconds = 60;
constexpr double kOverrunFactor = 3;
constexpr size_t kOutputExcerptBytes = 4 * kKiB;

uint64_t default_resident_limit_bytes() { return sysconf(_SC_PHYS_PAGES) / 4 * 3 * sysconf(_SC_PAGESIZE); }

// The first report of a sanitizer, in the worker or in a plugin, ends the case as a crash with a stack.
void make_sanitizers_abort(std::map<std::string, std::string>& environment) {
  for (const char* name : {"ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"}) {
    const char* users = std::getenv(name);
    environment.try_emplace(name, fmt::format("halt_on_error=1:abort_on_error=1:{}", users ? users : ""));
  }
}

ProcessSpec worker_process(const CaseSpec& spec, const std::filesystem::path& case_folder,
                           const WorkerSetup& setup) {
  const char* installed = spec.kind == CaseKind::kMalloc ? "heapstress-malloc-worker" : "heapstress-worker";
  const auto program = setup.program.empty() ? installation::worker_folder() / installed : setup.program;
  ProcessSpec process{.argv = {program, encode_json_text(spec), case_folder},
                      .environment = setup.environment,
                      .folder = setup.working_folder,
                      .timeout_seconds = spec.timeout_seconds,
                      .stop_at_ns = setup.stop_at_ns,
                      .max_resident_bytes = spec.max_resident_bytes != 0 ? spec.max_resident_bytes
                                                                         : default_resident_limit_bytes(),
                      .capture_stacks = setup.capture_stacks,
                      .on_output = setup.on_output};
  if (spec.timeout_seconds == 0) {
    process.stall_seconds = kPatienceSeconds;
    if (spec.seconds > 0) process.timeout_seconds = kOverrunFactor * spec.seconds + kPatienceSeconds;
  }
  process.environment.insert(spec.environment.begin(), spec.environment.end());
  make_sanitizers_abort(process.environment);
  return process;
}

// "; " and the line in which a sanitizer, an assertion or the C++ runtime says why it aborted.
std::string last_words(std::string_view output) {
  for (const char* marker : {"SUMMARY: ", "runtime error: ", "Assertion `", "what(): "}) {
    const size_t start = output.rfind(marker);
    if (start != std::string_view::npos) {
      return fmt::format("; {}", output.substr(start, output.find('\n', start) - start));
    }
  }
  return "";
}

// They say what the case was doing, while most other threads are idle.
std::vector<ThreadStack> mutators_first(std::vector<ThreadStack> stacks) {
  std::stable_partition(stacks.begin(), stacks.end(),
                        [](const ThreadStack& stack) { return stack.thread.starts_with("mutator-"); });
  return stacks;
}

// What the supervisor itself has to say about how the worker ended.
std::optional<Finding> judge_ending(const WorkerRecord& record, const ProcessSpec& limits,
                                    const ProcessResult& ended) {
  const auto finding = [&](const char* kind, Grade grade, std::string message) {
    return Finding{
        .kind = kind, .grade = grade, .message = std::move(message), .stacks = mutators_first(ended.stacks)};
  };
  if (record.crash) {
    Finding crash = *record.crash;
    crash.message += last_words(ended.output);
    return crash;
  }
  switch (ended.ending) {
    case Ending::kSignaled:
      return finding("crash", Grade::kViolation,
                     fmt::format("killed by {}{}", signal_name(ended.signal), last_words(ended.output)));
    case Ending::kTimedOut:
      return finding("hang", Grade::kDefect,
                     fmt::format("still running at its time limit of {:g} s", limits.timeout_seconds));
    case Ending::kStalled:
      return finding("hang", Grade::kDefect,
                     fmt::format("made no progress for {:g} s", limits.stall_seconds));
    case Ending::kOutOfMemory:
      return finding(
          "memory-limit", Grade::kDefect,
          fmt::format("resident memory reached {}, past the limit of {}",
                      format_bytes(ended.peak_resident_bytes), format_bytes(limits.max_resident_bytes)));
    case Ending::kExited:
      if (record.completed && ended.exit_code == 0) break;
      return finding("early-exit", Grade::kViolation,
                     fmt::format("the worker exited with code {} before the case had ended{}",
                                 ended.exit_code, last_words(ended.output)));
    case Ending::kStopped:
      break;
  }
  return std::nullopt;
}

void give_verdict(const WorkerRecord& record, CaseResult& result) {
  const auto has_fault = [&](std::string_view kind) {
    return std::any_of(result.findings.begin(), result.findings.end(), [&](const Finding& finding) {
      return finding.grade != Grade::kNote && (kind.empty() || finding.kind == kind);
    });
  };
  if (has_fault("hang")) {
    result.verdict = Verdict::kTimedOut;
  } else if (has_fault("crash")) {
    result.verdict = Verdict::kCrashed;
  } else if (has_fault("")) {
    result.verdict = Verdict::kFailed;
  } else if (!record.completed) {
    result.verdict = Verdict::kNotRun;
    result.reason = interrupted() ? "interrupted" : "stopped when the time was up";
  } else if (record.internal_error) {
    result.verdict = Verdict::kError;
    result.reason = *record.internal_error;
  } else if (record.skip_reason) {
    result.verdict = Verdict::kSkipped;
    result.reason = *record.skip_reason;
  } else if (record.untested_reason) {
    result.verdict = Verdict::kNotRun;
    result.reason = *record.untested_reason;
  } else {
    result.verdict = Verdict::kPassed;
  }
}

void keep_output(const std::string& output, const std::filesystem::path& case_folder, CaseResult& result) {
  if (output.empty()) return;
  write_file(result.files["output"] = case_folder / "output.log", output);
  if (is_failure(result.verdict)) {
    result.output = output.substr(output.size() - std::min(output.size(), kOutputExcerptBytes));
  }
}

ProcessResult run_worker(ProcessSpec process, WorkerRecord& record) {
  process.on_channel_line = [&](std::string_view line, RunningProcess& worker) {
    record.read_line(line, worker);
  };
  ProcessResult ended = run_process(process);
  record.throw_if_refused();
  return ended;
}

}  // namespace

CaseResult run_case(const CaseSpec& spec, const std::filesystem::path& case_folder,
                    const WorkerSetup& setup) {
  const auto folder = std::filesystem::absolute(case_folder);
  const ProcessSpec process = worker_process(spec, folder, setup);
  WorkerRecord record(folder, setup);
  const ProcessResult ended = run_worker(process, record);

  CaseResult result = std::move(record.result);
  result.id = spec.id;
  result.allocator = spec.allocator;
  if (result.flags.empty()) result.flags = spec.flags;
  result.environment = spec.environment;
  result.seed = spec.seed;
  result.seconds = ended.seconds;
  result.peak_resident_bytes = ended.peak_resident_bytes;
  if (auto finding = judge_ending(record, process, ended)) result.findings.push_back(std::move(*finding));
  give_verdict(record, result);
  // A worker names its files when it opens them, or even earlier.
  std::erase_if(result.files, [](const auto& file) { return !std::filesystem::exists(file.second); });
  if (result.files.contains("jfr")) jfr::trim_unfinished_commit(result.files["jfr"]);
  keep_output(ended.output, folder, result);
  return result;
}

AllocatorInfo describe_allocator(const std::string& allocator) {
  const WorkerSetup setup{.capture_stacks = false};
  const ProcessSpec process =
      worker_process({.kind = CaseKind::kDescribe, .allocator = allocator}, ".", setup);
  WorkerRecord record(".", setup);
  const ProcessResult ended = run_worker(process, record);
  if (record.allocator) return *record.allocator;
  const auto finding = judge_ending(record, process, ended);
  throw FileError(fmt::format("cannot load {}: {}", allocator,
                              finding ? finding->message : record.internal_error.value_or("interrupted")));
}

}  // namespace heapstress
