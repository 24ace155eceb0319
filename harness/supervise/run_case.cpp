#include "harness/supervise/run_case.hpp"

#include <fmt/format.h>
#include <sys/personality.h>
#include <unistd.h>

#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <algorithm>
#include <cstdlib>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/machine.hpp"
#include "harness/instrumented/runtime_interface.hpp"
#include "harness/model/finding_kinds.hpp"
#include "harness/model/model_json.hpp"
#include "harness/plugin/heap_flags.hpp"
#include "harness/supervise/channel.hpp"
#include "harness/supervise/descriptor.hpp"
#include "harness/supervise/worker_record.hpp"
#include "harness/trace/jfr/writer.hpp"

namespace heapstress {
namespace {

constexpr double kPatienceSeconds = 60;
constexpr double kOverrunFactor = 3;
constexpr double kLongestIterationSeconds = 600;
constexpr double kLongestBenchmarkSeconds = 86400;
constexpr size_t kOutputExcerptBytes = 4 * kKiB;

// Every case has a limit. One that is bounded by work has it for each iteration.
double default_timeout_seconds(const CaseSpec& spec) {
  if (spec.kind == CaseKind::kBenchmark) return kLongestBenchmarkSeconds;
  if (spec.kind == CaseKind::kMalloc) return spec.seconds + kOverrunFactor * kLongestIterationSeconds;
  const bool is_bounded_by_work =
      spec.kind != CaseKind::kStressor || spec.iterations != 0 || spec.total_iterations != 0;
  if (spec.seconds == 0 && is_bounded_by_work) return kLongestIterationSeconds;
  return kOverrunFactor * spec.seconds + 2 * kPatienceSeconds;
}

// The first report of a sanitizer, in the worker or in a plugin, aborts it, and so comes with a stack. Our
// threads have signal stacks already, and a worker leaves without freeing anything.
void make_sanitizers_abort(std::map<std::string, std::string>& environment, bool is_preloaded) {
  for (const char* name : {"ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"}) {
    const char* users = environment.contains(name) ? environment[name].c_str() : std::getenv(name);
    environment[name] = fmt::format("halt_on_error=1:abort_on_error=1:detect_leaks=0:{}{}",
                                    is_preloaded ? "use_sigaltstack=0:" : "", users != nullptr ? users : "");
  }
}

ProcessSpec worker_process(const CaseSpec& spec, const std::filesystem::path& case_folder,
                           const WorkerSetup& setup) {
  static const uint64_t kDefaultResidentBytes = usable_memory_bytes() / 4 * 3;
  const char* program = spec.kind == CaseKind::kMalloc ? "heapstress-malloc-worker" : "heapstress-worker";
  ProcessSpec process{
      .argv = setup.wrapper,
      .environment = spec.environment,
      .folder = setup.working_folder,
      .timeout_seconds = spec.timeout_seconds,
      .stall_seconds = spec.stall_seconds,
      .stop_at_ns = setup.stop_at_ns,
      .max_resident_bytes = spec.max_resident_bytes != 0 ? spec.max_resident_bytes : kDefaultResidentBytes,
      .shares_memory_limit = spec.max_resident_bytes == 0,
      .cancelled = setup.cancelled,
      .capture_stacks = setup.capture_stacks,
      .on_output = setup.on_output};
  process.argv.insert(process.argv.end(),
                      {installation::worker_folder() / program, encode_json_text(spec), case_folder});
  if (spec.timeout_seconds == 0) {
    const double slowdown = setup.wrapper.empty() ? 1 : kSlowdownUnderWrapper;
    process.timeout_seconds = slowdown * default_timeout_seconds(spec);
    process.stall_seconds = slowdown * (spec.stall_seconds > 0 ? spec.stall_seconds : kPatienceSeconds);
  }
  if (setup.runs_exit_handlers) process.environment[channel::kRunExitHandlers] = "1";
  if (!setup.preload.empty()) process.environment["LD_PRELOAD"] = setup.preload;
  make_sanitizers_abort(process.environment, !setup.preload.empty());
  return process;
}

// Why the allocator is not to blame for the way in which the worker ended, or "".
std::string outside_cause(const CaseSpec& spec, const WorkerRecord& record, const ProcessSpec& limits,
                          const ProcessResult& ended) {
  if (record.crash) return "";
  const int signal = ended.ending == Ending::kSignaled ? ended.signal : 0;
  if (signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP) {
    return fmt::format("it got {} from outside{}", signal_name(signal),
                       signal == SIGKILL ? ", perhaps from the kernel's memory killer" : "");
  }
  if (ended.ending == Ending::kTimedOut && spec.timeout_seconds == 0 &&
      ended.seconds_since_progress < kPatienceSeconds / 2) {
    return fmt::format("it was still at work after {:g} s; --timeout gives it longer",
                       limits.timeout_seconds);
  }
  if (ended.ending == Ending::kOutOfMemory && spec.max_resident_bytes == 0) {
    const auto& flags = record.result.flags.empty() ? spec.flags : record.result.flags;
    const uint64_t plausible_bytes = 2 * kGiB + 8 * max_heap_bytes_for(flags, 64 * kMiB);
    if (ended.peak_resident_bytes < plausible_bytes) {
      return fmt::format("the running cases needed more than the {} that this machine has for them",
                         format_bytes(limits.max_resident_bytes));
    }
  }
  return "";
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
  const auto finding = [&](const char* kind, std::string message) {
    Finding made = make_finding(kind, std::move(message));
    made.stacks = mutators_first(ended.stacks);
    return made;
  };
  if (record.crash) {
    Finding crash = *record.crash;
    const std::string words = last_words(ended.output);
    crash.message += words;
    if (words.starts_with("; SUMMARY") || words.starts_with("; runtime error")) crash.kind = "sanitizer";
    return crash;
  }
  switch (ended.ending) {
    case Ending::kSignaled:
      return finding("crash",
                     fmt::format("killed by {}{}", signal_name(ended.signal), last_words(ended.output)));
    case Ending::kTimedOut:
      return finding("hang",
                     fmt::format("still running at its time limit of {:g} s", limits.timeout_seconds));
    case Ending::kStalled:
      return finding("hang", fmt::format("made no progress for {:g} s", limits.stall_seconds));
    case Ending::kOutOfMemory:
      return finding("memory-limit", fmt::format("resident memory reached {}, past the limit of {}",
                                                 format_bytes(ended.peak_resident_bytes),
                                                 format_bytes(limits.max_resident_bytes)));
    case Ending::kExited:
      if (record.completed && ended.exit_code == 0) break;
      return finding("early-exit", fmt::format("the worker exited with code {} before the case had ended{}",
                                               ended.exit_code, last_words(ended.output)));
    case Ending::kStopped:
      break;
  }
  return std::nullopt;
}

void give_verdict(const WorkerRecord& record, const std::string& unfinished_reason, CaseResult& result) {
  const auto has_fault = [&](std::string_view kind) {
    return std::any_of(result.findings.begin(), result.findings.end(), [&](const Finding& finding) {
      return finding.grade != Grade::kNote && (kind.empty() || finding.kind == kind);
    });
  };
  if (has_fault("hang")) {
    result.verdict = Verdict::kTimedOut;
  } else if (has_fault("crash") || has_fault("sanitizer")) {
    result.verdict = Verdict::kCrashed;
  } else if (has_fault("")) {
    result.verdict = Verdict::kFailed;
  } else if (!record.completed) {
    result.verdict = Verdict::kNotRun;
    result.reason = unfinished_reason;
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

ProcessResult run_worker(ProcessSpec process, const WorkerSetup& setup, WorkerRecord& record) {
  if (setup.at_finding) {
    process.on_limit = [&](RunningProcess& worker) {
      setup.at_finding(make_finding("hang", "it passed a limit"), worker);
    };
  }
  process.on_channel_line = [&](std::string_view line, RunningProcess& worker) {
    record.read_line(line, worker);
  };
  // An instrumented collector that hashes addresses repeats a schedule only if its heap lies in the same
  // place. Processes inherit this from the thread that starts them.
  const int usual_layout = personality(0xffffffff);
  if (process.environment.contains("LD_PRELOAD") &&
      process.environment["LD_PRELOAD"] == instrumented::kRuntimeLibrary)
    personality(usual_layout | ADDR_NO_RANDOMIZE);
  ProcessResult ended = run_process(process);
  personality(usual_layout);
  record.throw_if_refused();
  return ended;
}

template <typename Answer>
Answer ask_worker(CaseSpec spec, WorkerSetup setup, std::optional<Answer> WorkerRecord::*answer) {
  spec.kind = CaseKind::kDescribe;
  setup.capture_stacks = false;
  const ProcessSpec process = worker_process(spec, ".", setup);
  WorkerRecord record(".", setup);
  const ProcessResult ended = run_worker(process, setup, record);
  if (record.*answer) return *(record.*answer);
  const auto finding = judge_ending(record, process, ended);
  throw FileError(fmt::format("cannot load {}: {}",
                              spec.allocator.empty() ? join(spec.extensions, " and ") : spec.allocator,
                              finding ? finding->message : record.internal_error.value_or("interrupted")));
}

}  // namespace

CaseResult supervise_worker(CaseSpec spec, const std::filesystem::path& case_folder,
                            const WorkerSetup& setup) {
  spec.waits_at_finding = setup.at_finding != nullptr;
  const auto folder = std::filesystem::absolute(case_folder);
  const ProcessSpec process = worker_process(spec, folder, setup);
  WorkerRecord record(folder, setup);
  record.times_each_iteration =
      spec.timeout_seconds == 0 && spec.seconds == 0 && spec.iterations + spec.total_iterations != 0;
  const ProcessResult ended = run_worker(process, setup, record);
  std::string cause = outside_cause(spec, record, process, ended);

  CaseResult result = std::move(record.result);
  result.id = spec.id;
  result.allocator = spec.allocator;
  if (result.flags.empty()) result.flags = spec.flags;
  result.environment = spec.environment;
  result.seed = spec.seed;
  result.seconds = ended.seconds;
  result.peak_resident_bytes = ended.peak_resident_bytes;
  // Exit handlers run beside the threads of the case, so how they end means nothing.
  if (cause.empty() && !(setup.runs_exit_handlers && record.completed)) {
    if (auto finding = judge_ending(record, process, ended)) result.findings.push_back(std::move(*finding));
    cause = stop_reason(process);
  }
  give_verdict(record, cause, result);
  // A worker names its files when it opens them, or even earlier.
  std::erase_if(result.files, [](const auto& file) { return !std::filesystem::exists(file.second); });
  if (result.files.contains("jfr")) jfr::trim_unfinished_commit(result.files["jfr"]);
  keep_output(ended.output, folder, result);
  return result;
}

AllocatorInfo ask_for_plugin(const CaseSpec& spec, const WorkerSetup& setup) {
  return ask_worker(spec, setup, &WorkerRecord::allocator);
}

Catalogue ask_for_catalogue(const Arguments& extensions) {
  return ask_worker({.allocator = "", .extensions = extensions}, {}, &WorkerRecord::catalogue);
}

void dump_core(RunningProcess& worker) {
  constexpr int kLongestDumpMs = 600'000;
  const pid_t id = worker.id();
  rlimit limit{};
  if (id == 0 || prlimit(id, RLIMIT_CORE, nullptr, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  prlimit(id, RLIMIT_CORE, &limit, nullptr);
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, id, 0)));
  kill(id, channel::kCoreSignal);
  kill(id, SIGCONT);
  pollfd ended = {process.number(), POLLIN, 0};
  if (process.is_open()) poll(&ended, 1, kLongestDumpMs);
}

}  // namespace heapstress
