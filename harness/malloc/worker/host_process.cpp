// The supervisor limits a case's time and memory. This watches only for what it cannot see: that no call has
// returned for some seconds, or that the heap has run away. Both end the host alone, so that the worker can
// still name the call and write a reproducer.
#include "harness/malloc/worker/host_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/units.hpp"
#include "harness/supervise/library_file.hpp"
#include "harness/supervise/process.hpp"
#include "harness/supervise/process_table.hpp"

namespace heapstress::malloc_worker {
namespace {

constexpr int kPollMs = 4;
constexpr int kLoaderFailure = 127;
constexpr size_t kErrorsKeptBytes = 16 * kKiB;

[[noreturn]] void throw_errno(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

// LD_PRELOAD splits at spaces and colons, so the part of a path that has them is replaced by a descriptor.
std::string without_separators(const std::filesystem::path& library) {
  const auto splits = [](const std::string& text) { return text.find_first_of(" :$") != std::string::npos; };
  if (!splits(library)) return library;
  const bool whole = splits(library.filename());
  const int descriptor = open((whole ? library : library.parent_path()).c_str(), O_RDONLY | O_CLOEXEC);
  return fmt::format("/proc/{}/fd/{}{}", getpid(), descriptor,
                     whole ? "" : "/" + library.filename().string());
}

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

pid_t start_host(const HostSpec& spec, const Descriptor& state_file, const Descriptor& errors) {
  std::vector<std::string> arguments = {installation::worker_folder() / "heapstress-malloc-host",
                                        spec.workload, spec.library->loadable_path};
  if (!spec.extension.empty()) arguments.push_back(spec.extension);
  Environment environment = spec.library->environment(spec.library->loadable_path);
  environment["LD_BIND_NOW"] = "1";  // so that an undefined symbol is refused at once
  std::vector<std::string> variables;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string variable = *inherited;
    if (!environment.contains(variable.substr(0, variable.find('=')))) variables.push_back(variable);
  }
  for (const auto& [name, value] : environment) variables.push_back(fmt::format("{}={}", name, value));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, errors.number(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, state_file.number(), STATE_DESCRIPTOR);
  pid_t process = 0;
  errno = posix_spawn(&process, arguments[0].c_str(), &actions, nullptr, null_terminated(arguments).data(),
                      null_terminated(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (errno != 0) throw_errno("cannot start heapstress-malloc-host");
  return process;
}

// Without the trace and other shared pages.
uint64_t private_bytes_of(pid_t process) {
  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  uint64_t shared_pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> mapped_pages >> resident_pages >> shared_pages;
  return (resident_pages - std::min(shared_pages, resident_pages)) * getpagesize();
}

double cpu_seconds_of(pid_t process) {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

uint64_t context_switches_of(pid_t process, pid_t thread) {
  uint64_t switches = 0;
  std::ifstream status(fmt::format("/proc/{}/task/{}/status", process, thread));
  for (std::string line; std::getline(status, line);) {
    if (line.find("voluntary_ctxt_switches:") != std::string::npos)
      switches += std::stoull(line.substr(line.find(':') + 1));
  }
  return switches;
}

// Measures how long some processes have had the chance to make progress and made none. Time in which they
// waited for a core, were stopped, or were suspended along with us does not count. Threads that spin by
// yielding get almost no processor time on a busy machine, so the wait for a turn that they give up does
// count.
class StallClock {
 public:
  double advance_seconds(const std::vector<pid_t>& processes) {
    constexpr double kLongestSampleSeconds = 0.1;
    constexpr double kThreadsPerDelay = 8;  // so many spinning threads may keep a lock's holder from its core
    constexpr double kShortTurnSeconds = 100e-6;
    double cpu_seconds = 0;
    double wakeful_threads = 0;
    uint64_t turns = 0;
    for (const pid_t process : processes) {
      cpu_seconds += cpu_seconds_of(process);
      for (const ProcessEntry& thread : threads_of(process)) {
        wakeful_threads += thread.state != 'S' && thread.state != 'Z';
        if (last_ns_ != 0) turns += context_switches_of(process, thread.id);
      }
    }
    const double used_seconds = cpu_seconds - last_cpu_seconds_;
    const bool had_turn = last_turns_ != 0 && turns > last_turns_;
    const double delay = std::max(1.0, wakeful_threads / kThreadsPerDelay);
    const auto sample_since = [&](uint64_t start_ns) {
      return std::min(seconds_since(start_ns), kLongestSampleSeconds);
    };
    if (last_ns_ != 0 && wakeful_threads == 0) {
      stalled_seconds_ += sample_since(last_ns_);
    } else if (had_turn && used_seconds < kShortTurnSeconds * static_cast<double>(turns - last_turns_)) {
      stalled_seconds_ += sample_since(last_turn_ns_) / delay;
    } else if (last_ns_ != 0) {
      stalled_seconds_ += std::clamp(used_seconds / delay, 0.0, sample_since(last_ns_));
    }
    last_ns_ = now_ns();
    if (turns != last_turns_ || wakeful_threads == 0) last_turn_ns_ = last_ns_;
    last_turns_ = turns;
    last_cpu_seconds_ = cpu_seconds;
    return stalled_seconds_;
  }

 private:
  double stalled_seconds_ = 0;
  double last_cpu_seconds_ = 0;
  uint64_t last_turns_ = 0;
  uint64_t last_turn_ns_ = 0;
  uint64_t last_ns_ = 0;
};

class Watcher {
 public:
  Watcher(const HostSpec& spec, const shared_state& state, pid_t process)
      : spec_(spec), state_(state), process_(process) {}

  // Why the host must be ended, if it must.
  std::optional<HostEnding> look(const Observer& observe) {
    if (__atomic_load_n(&state_.crash.written, __ATOMIC_ACQUIRE)) return HostEnding::kCrashed;
    const pid_t active = state_.active_process != 0 ? state_.active_process : process_;
    const uint64_t resident_bytes = private_bytes_of(active);
    uint64_t steps = active;
    for (const actor& each : state_.actors) steps += each.steps;
    // One long call that fills memory is at work too, and the limit on memory bounds it.
    const bool has_advanced = steps != last_steps_ || resident_bytes > stall_resident_bytes_;
    observe(state_, resident_bytes);
    if (resident_bytes > spec_.resident_limit_bytes) return HostEnding::kOverMemory;
    if (has_advanced) {
      last_steps_ = steps;
      stall_resident_bytes_ = resident_bytes + 16 * kMiB;
      clock_ = {};
      return std::nullopt;
    }
    std::vector<pid_t> processes{active};
    if (state_.command[0] != '\0') {
      for (const ProcessEntry& program : descendants_of(active)) processes.push_back(program.id);
    }
    return clock_.advance_seconds(processes) > patience_seconds() ? std::optional(HostEnding::kStalled)
                                                                  : std::nullopt;
  }

  double patience_seconds() const {
    if (state_.command[0] != '\0') return std::max(spec_.stall_seconds, kProgramSeconds);
    return state_.in_threaded_child ? std::min(spec_.stall_seconds, spec_.forked_stall_seconds)
                                    : spec_.stall_seconds;
  }

 private:
  static constexpr double kProgramSeconds = 20;  // a whole program is one step

  const HostSpec& spec_;
  const shared_state& state_;
  const pid_t process_;
  StallClock clock_;
  uint64_t last_steps_ = 0;
  uint64_t stall_resident_bytes_ = 0;
};

// Drops the crash handler from the top, and our own runtime from the bottom.
Stack library_part(Stack stack) {
  const auto handler = std::ranges::find(stack, "record_crash", &Frame::function);
  if (stack.end() - handler > 2) stack.erase(stack.begin(), handler + 2);
  const auto caller = std::ranges::find(stack, "invoke", &Frame::function);
  if (caller != stack.begin()) stack.erase(caller, stack.end());
  return stack;
}

// Those in a call come first. A deadlocked child's are followed by its parent's.
std::vector<ThreadStack> take_stacks(HostEnding ending, const crash& crash) {
  constexpr size_t kMostStacks = 8;
  std::vector<ThreadStack> stacks;
  if (ending == HostEnding::kCrashed) {
    stacks = {{"the crashing thread", stack_of_thread(crash.process_id, crash.thread_id)}};
  } else if (ending == HostEnding::kStalled) {
    stacks = freeze_and_take_stacks(getpid());
  }
  std::stable_partition(stacks.begin(), stacks.end(), [](const ThreadStack& stack) {
    return std::ranges::count(stack.frames, "invoke", &Frame::function) != 0;
  });
  stacks.resize(std::min(stacks.size(), kMostStacks));
  for (ThreadStack& stack : stacks) stack.frames = library_part(std::move(stack.frames));
  return stacks;
}

std::string end_of_file(const Descriptor& file) {
  const off_t size = lseek(file.number(), 0, SEEK_END);
  std::string text(std::min<size_t>(size, kErrorsKeptBytes), '\0');
  text.resize(std::max<ssize_t>(pread(file.number(), text.data(), text.size(), size - text.size()), 0));
  return text;
}

void throw_if_unusable(const HostSpec& spec, const Outcome& outcome) {
  const std::string& path = spec.library->path;
  const std::string first_line = outcome.errors.substr(0, outcome.errors.find('\n'));
  const bool loader_gave_up = outcome.state->stage == LOADING && outcome.ending == HostEnding::kExitedEarly &&
                              outcome.code == kLoaderFailure &&
                              first_line.find(" error") != std::string::npos;
  if (loader_gave_up || (outcome.state->stage == NO_ALLOCATOR && !first_line.empty())) {
    const bool lacks_sanitizer = first_line.find("san_") != std::string::npos;
    throw FileError(
        fmt::format("cannot load {}: {}{}", path,
                    loader_gave_up ? first_line.substr(first_line.find(": ") + 2) : first_line,
                    lacks_sanitizer ? "; link the sanitizer's runtime, with -shared-libsan for Clang" : ""));
  }
  if (outcome.state->stage != NO_ALLOCATOR) return;
  const std::string_view prefix = spec.settings.prefix;
  throw FileError(fmt::format("cannot use {}: it holds no allocator: {}", path,
                              prefix.empty()
                                  ? "it exports no heapstress_plugin, and no malloc, plain or after mi_, "
                                    "je_, tc_ or scalable_ (--symbol-prefix names another prefix)"
                                  : fmt::format("it does not export {0}malloc and {0}free", prefix)));
}

void judge_exit(int status, Outcome& outcome) {
  const shared_state& state = *outcome.state;
  outcome.code = state.crash.signal != 0 ? state.crash.signal : WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (outcome.code == SIGKILL || outcome.code == SIGTERM || outcome.code == SIGHUP ||
      outcome.code == SIGINT) {
    outcome.ending = HostEnding::kKilledFromOutside;
  } else if (outcome.code != 0) {
    outcome.ending = HostEnding::kCrashed;
  } else if (state.stage != FINISHED) {
    outcome.ending = HostEnding::kExitedEarly;
    outcome.code = WEXITSTATUS(status);
  }
}

std::shared_ptr<shared_state> share_state(const HostSpec& spec, const Descriptor& file) {
  if (ftruncate(file.number(), sizeof(shared_state)) != 0) throw_errno("cannot make shared memory");
  void* start = mmap(nullptr, sizeof(shared_state), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
  if (start == MAP_FAILED) throw_errno("cannot map shared memory");
  auto* state = static_cast<shared_state*>(start);
  state->settings = spec.settings;
  state->settings.sanitized = !spec.library->sanitizer_runtime.empty();
  state->crash.actor = -1;
  state->trace_length = std::min<size_t>(spec.script.size(), TRACE_CAPACITY);
  std::copy_n(spec.script.begin(), state->trace_length, state->trace);
  spec.command.copy(state->command, sizeof state->command - 1);
  return {state, [](shared_state* mapped) { munmap(mapped, sizeof *mapped); }};
}

}  // namespace

Library::Library(const std::string& allocator, Environment users_environment)
    : variables(std::move(users_environment)) {
  if (allocator == "glibc") return;
  path = allocator;
  loadable_path = without_separators(path);
  sanitizer_runtime = inspect_library(path).sanitizer_runtime;
}

Environment Library::environment(const std::string& name) const {
  Environment all = variables;
  if (path.empty()) return all;
  const auto prepend = [&](const char* variable, const std::string& value) {
    const auto [place, is_new] = all.try_emplace(variable, value);
    if (!is_new) place->second = value + ":" + place->second;
  };
  prepend("LD_PRELOAD", sanitizer_runtime.empty() ? name : sanitizer_runtime);
  if (sanitizer_runtime.empty()) return all;
  all["LIBRARY"] = name;
  for (const char* options : {"ASAN_OPTIONS", "TSAN_OPTIONS"}) {
    prepend(options, "halt_on_error=1:abort_on_error=1:allocator_may_return_null=1:detect_leaks=0");
  }
  return all;
}

Steps Outcome::final_trace() const {
  return {state->trace, state->trace + std::min<size_t>(state->trace_length, TRACE_CAPACITY)};
}

Steps Outcome::trace_until(const sighting& sighting) const {
  Steps steps(std::min<size_t>(sighting.trace_length, TRACE_CAPACITY));
  const ssize_t bytes =
      pread(state_file.number(), steps.data(), steps.size() * sizeof(step), sighting.trace_offset);
  steps.resize(std::max<ssize_t>(bytes, 0) / sizeof(step));
  return steps;
}

Outcome run_host(const HostSpec& spec, const Observer& observe) {
  Outcome outcome{.state_file = Descriptor(memfd_create("malloc-state", MFD_CLOEXEC))};
  outcome.state = share_state(spec, outcome.state_file);
  const Descriptor errors(memfd_create("malloc-errors", MFD_CLOEXEC));
  const pid_t process = start_host(spec, outcome.state_file, errors);
  const Descriptor exit_notice(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));

  Watcher watcher(spec, *outcome.state, process);
  std::optional<HostEnding> forced;
  int status = 0;
  rusage usage{};
  while (!forced && wait4(process, &status, WNOHANG, &usage) == 0) {
    pollfd exit_poll{exit_notice.number(), POLLIN, 0};
    if (poll(&exit_poll, 1, kPollMs) == 0) forced = watcher.look(observe);
  }
  if (forced) {
    if (spec.takes_stacks) outcome.stacks = take_stacks(*forced, outcome.state->crash);
    // The host's own children die with it.
    if (outcome.state->command[0] != '\0') {
      for (const ProcessEntry& program : descendants_of(process)) kill(program.id, SIGKILL);
    }
    kill(process, SIGKILL);
    wait4(process, &status, 0, &usage);
    outcome.ending = *forced;
    outcome.code = outcome.state->crash.signal;
    if (forced == HostEnding::kStalled) outcome.seconds = watcher.patience_seconds();
  } else {
    judge_exit(status, outcome);
  }
  for (const timeval& time : {usage.ru_utime, usage.ru_stime}) {
    outcome.seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  }
  outcome.errors = end_of_file(errors);
  throw_if_unusable(spec, outcome);
  return outcome;
}

uint64_t live_bytes(const shared_state& state) {
  int64_t bytes = 0;
  for (const actor& each : state.actors) bytes += each.live_bytes;
  return std::max<int64_t>(bytes, 0);
}

}  // namespace heapstress::malloc_worker
