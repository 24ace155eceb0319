#include "harness/supervise/run_case.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/text.hpp"
#include "harness/instrumented/runtime_interface.hpp"
#include "harness/model/finding.hpp"
#include "harness/model/model_json.hpp"
#include "harness/plugin/heap_flags.hpp"
#include "harness/supervise/channel.hpp"
#include "harness/supervise/descriptor.hpp"
#include "harness/supervise/process.hpp"
#include "harness/supervise/process_table.hpp"
#include "harness/trace/jfr/writer.hpp"

namespace heapstress {
namespace {

constexpr size_t kMaxFindingsOfAGrade = 1000;
constexpr int64_t kLargestFrameBytes = 64 * kKiB;

std::pair<std::string_view, std::string_view> split_at_space(std::string_view text) {
  const size_t space = text.find(' ');
  return {text.substr(0, space), space == std::string_view::npos ? "" : text.substr(space + 1)};
}

Stack without_crash_handler(Stack stack) {
  const auto handler = std::find_if(stack.begin(), stack.end(), [](const Frame& frame) {
    return frame.function.ends_with(channel::kCrashHandler);
  });
  if (stack.end() - handler > 2) stack.erase(stack.begin(), handler + 2);
  return stack;
}

std::string describe_fault(int signal, uint64_t address, uint64_t stack_pointer) {
  if (signal != SIGSEGV && signal != SIGBUS) return signal_name(signal);
  const bool overflowed = std::abs(static_cast<int64_t>(address - stack_pointer)) < kLargestFrameBytes;
  return fmt::format("{} at address {:#x}{}", signal_name(signal), address,
                     overflowed ? " (stack overflow)" : "");
}

// All that a worker has said on its channel.
class WorkerRecord {
 public:
  WorkerRecord(std::filesystem::path case_folder, const WorkerSetup& setup)
      : case_folder_(std::move(case_folder)), setup_(setup) {}

  void read_line(std::string_view line, RunningProcess& process) {
    const auto [tag, body] = split_at_space(line);
    try {
      if (tag == channel::kCounts) read_counts(body, process);
      if (tag == channel::kFlags) result.flags = decode_json_text<std::vector<std::string>>(body);
      if (tag == channel::kFinding) read_finding(body, process);
      if (tag == channel::kCatalogue) catalogue = decode_json_text<Catalogue>(body);
      if (tag == channel::kAllocator) allocator = decode_json_text<AllocatorInfo>(body);
    } catch (const FileError& error) {
      // A crash may cut a line short. In a worker that completes, it means that something was not heard.
      internal_error = fmt::format("the worker sent a broken {} record: {}", tag, error.what());
    }
    if (tag == channel::kFile) {
      const auto [role, name] = split_at_space(body);
      result.files[std::string(role)] = case_folder_ / name;
    }
    if (tag == channel::kIdentity) result.identity.emplace(split_at_space(body));
    if (tag == channel::kProgress) process.note_progress();
    if (tag == channel::kUntested) untested_reason = body;
    if (tag == channel::kSkip) skip_reason = body;
    if (tag == channel::kUsageError) usage_error_ = body;
    if (tag == channel::kFileError) file_error_ = body;
    if (tag == channel::kInternalError) internal_error = body;
    if (tag == channel::kCrash && !crash) read_crash(body, process);
    if (tag == channel::kDone) completed = true;
  }

  // The worker's UsageError or FileError.
  void throw_if_refused() const {
    if (usage_error_) throw UsageError(*usage_error_);
    if (file_error_) throw FileError(*file_error_);
  }

  bool times_each_iteration = false;  // the timeout starts again with each

  CaseResult result;  // only what the worker knows
  std::optional<Finding> crash;
  std::optional<std::string> skip_reason;
  std::optional<std::string> untested_reason;
  std::optional<std::string> internal_error;
  std::optional<AllocatorInfo> allocator;
  std::optional<Catalogue> catalogue;
  bool completed = false;

 private:
  void read_counts(std::string_view body, RunningProcess& process) {
    const uint64_t iterations_before = count_in(result.counts, "iterations");
    for (const auto& [name, total] : decode_json_text<Counts>(body)) result.counts[name] = total;
    if (times_each_iteration && count_in(result.counts, "iterations") != iterations_before)
      process.restart_timeout();
    if (setup_.on_progress) setup_.on_progress(result.counts);
  }

  void read_finding(std::string_view body, RunningProcess& process) {
    auto finding = decode_json_text<Finding>(body);
    if (++(finding.grade == Grade::kNote ? notes_ : faults_) > kMaxFindingsOfAGrade) return;
    if (!finding.reproducer.empty()) finding.reproducer = case_folder_ / finding.reproducer;
    result.findings.push_back(finding);
    if (setup_.at_finding && is_fault(finding)) {
      setup_.at_finding(finding, process);
      process.stop();
    }
  }

  void read_crash(std::string_view body, RunningProcess& process) {
    int signal = 0;
    pid_t thread = 0;
    uint64_t address = 0;
    uint64_t stack_pointer = 0;
    if (!(std::istringstream(std::string(body)) >> signal >> thread >> address >> stack_pointer)) return;

    Finding finding{.kind = "crash", .message = describe_fault(signal, address, stack_pointer)};
    if (setup_.capture_stacks) {
      const std::string name = read_process(thread).value_or(ProcessEntry{.name = "unknown"}).name;
      finding.stacks.push_back({name, without_crash_handler(process.stack_of(thread))});
    }
    crash = finding;
    if (setup_.at_finding) setup_.at_finding(finding, process);
    process.stop();
  }

  const std::filesystem::path case_folder_;
  const WorkerSetup& setup_;
  std::optional<std::string> usage_error_;
  std::optional<std::string> file_error_;
  size_t notes_ = 0;
  size_t faults_ = 0;
};

constexpr double kPatienceSeconds = 60;
constexpr double kOverrunFactor = 3;
constexpr double kLongestIterationSeconds = 600;
constexpr double kLongestBenchmarkSeconds = 86400;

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
    const std::string users = environment.contains(name) ? environment[name] : environment_variable(name);
    environment[name] = fmt::format("halt_on_error=1:abort_on_error=1:detect_leaks=0:{}{}",
                                    is_preloaded ? "use_sigaltstack=0:" : "", users);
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
  if (record.crash) {
    // A thread other than a mutator has nobody to catch this.
    const bool lacked_memory = spec.kind != CaseKind::kMalloc &&
                               record.crash->message.starts_with("SIGABRT") &&
                               ended.output.find("'std::bad_alloc'") != std::string::npos;
    const std::string rationing = lacked_memory ? memory_rationing() : "";
    return rationing.empty() ? "" : rationing + " leaves the worker too little memory outside the heap";
  }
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

std::pair<Verdict, std::string> verdict_and_reason(const WorkerRecord& record,
                                                   const std::string& unfinished_reason,
                                                   const CaseResult& result) {
  const auto has_fault = [&](std::string_view kind) {
    return std::ranges::any_of(result.findings, [&](const Finding& finding) {
      return is_fault(finding) && (kind.empty() || finding.kind == kind);
    });
  };
  if (has_fault("hang")) return {Verdict::kTimedOut, ""};
  if (has_fault("crash") || has_fault("sanitizer")) return {Verdict::kCrashed, ""};
  if (has_fault("")) return {Verdict::kFailed, ""};
  if (!record.completed) return {Verdict::kNotRun, unfinished_reason};
  if (record.internal_error) return {Verdict::kError, *record.internal_error};
  if (record.skip_reason) return {Verdict::kSkipped, *record.skip_reason};
  if (record.untested_reason) return {Verdict::kNotRun, *record.untested_reason};
  return {Verdict::kPassed, ""};
}

void keep_output(const std::string& output, const std::filesystem::path& case_folder, CaseResult& result) {
  if (output.empty()) return;
  write_file(result.files["output"] = case_folder / "output.log", output);
  if (is_failure(result.verdict)) result.output = end_of_output(output);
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
  std::tie(result.verdict, result.reason) = verdict_and_reason(record, cause, result);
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
