#include "harness/malloc/worker/subject_process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <optional>
#include <thread>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/installation.hpp"
#include "harness/malloc/worker/stall_clock.hpp"
#include "harness/supervise/descriptor.hpp"

namespace heapstress::subject {
namespace {

constexpr std::chrono::milliseconds kPollInterval{5};
constexpr int kLoaderFailure = 127;
constexpr int kLibraryDescriptor = STATE_DESCRIPTOR + 1;

[[noreturn]] void throw_errno(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

std::shared_ptr<subject_state> map_state(const Descriptor& memory) {
  if (ftruncate(memory.number(), sizeof(subject_state)) != 0) throw_errno("cannot make shared memory");
  void* start = mmap(nullptr, sizeof(subject_state), PROT_READ | PROT_WRITE, MAP_SHARED, memory.number(), 0);
  if (start == MAP_FAILED) throw_errno("cannot map shared memory");
  return {static_cast<subject_state*>(start), [](subject_state* state) { munmap(state, sizeof *state); }};
}

// LD_PRELOAD splits at spaces and colons, so the part of a path that has them is replaced by a descriptor.
std::string preload_name(const std::filesystem::path& library) {
  const auto splits = [](const std::string& text) { return text.find_first_of(" :$") != std::string::npos; };
  if (!splits(library)) return library;
  const bool whole = splits(library.filename());
  dup2(open((whole ? library : library.parent_path()).c_str(), O_RDONLY), kLibraryDescriptor);
  return fmt::format("/proc/self/fd/{}{}", kLibraryDescriptor,
                     whole ? "" : "/" + library.filename().string());
}

int start_subject(const Spec& spec, const Descriptor& memory) {
  const auto program = installation::worker_folder() / "heapstress-malloc-subject";
  if (access(program.c_str(), X_OK) != 0) throw FileError(fmt::format("cannot run {}", program.string()));
  const int process = fork();
  if (process < 0) throw_errno("cannot start a process");
  if (process > 0) return process;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(memory.number(), STATE_DESCRIPTOR);
  setenv("LD_PRELOAD", preload_name(spec.library).c_str(), 1);
  setenv("LD_BIND_NOW", "1", 1);  // so that an undefined symbol is refused at once
  const char* library = spec.library.empty() ? nullptr : spec.library.c_str();
  execl(program.c_str(), program.c_str(), spec.function.c_str(), library, nullptr);
  _exit(kLoaderFailure);
}

uint64_t resident_bytes_of(int process) {
  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> mapped_pages >> resident_pages;
  return resident_pages * getpagesize();
}

class Watcher {
 public:
  Watcher(const Spec& spec, const subject_state& state, int process)
      : spec_(spec), state_(state), process_(process) {}

  // The limit that the subject has passed, if any.
  std::optional<Ending> look(const Observer& observe) {
    const int child = state_.child;
    const int active = child != 0 ? child : process_;
    const uint64_t resident_bytes = resident_bytes_of(active);
    observe(state_, resident_bytes);
    if (resident_bytes > spec_.resident_limit_bytes) return Ending::kOverMemory;
    if (seconds_since(start_ns_) > spec_.longest_seconds) return Ending::kOverTime;

    uint64_t steps = active;
    for (const actor& each : state_.actors) steps += each.steps;
    // One long call that fills memory is at work too, and the limit on memory bounds it.
    if (steps != last_steps_ || resident_bytes > stall_resident_bytes_) {
      last_steps_ = steps;
      stall_resident_bytes_ = resident_bytes + kResidentStepBytes;
      clock_.restart();
      return std::nullopt;
    }
    // The child of a threaded process has only a few small calls to make.
    const double patience = child != 0 && state_.forked_among_threads
                                ? std::min(spec_.stall_seconds, kForkedChildStallSeconds)
                                : spec_.stall_seconds;
    return clock_.advance_seconds(active) > patience ? std::optional(Ending::kStalled) : std::nullopt;
  }

 private:
  static constexpr uint64_t kResidentStepBytes = 16 << 20;
  static constexpr double kForkedChildStallSeconds = 2;

  const Spec& spec_;
  const subject_state& state_;
  const int process_;
  const uint64_t start_ns_ = now_ns();
  StallClock clock_;
  uint64_t last_steps_ = 0;
  uint64_t stall_resident_bytes_ = 0;
};

void throw_if_unusable(const Spec& spec, const subject_state& state, int status) {
  if (state.stage == NO_ALLOCATOR) {
    const std::string_view prefix = spec.settings.prefix;
    throw FileError(fmt::format("cannot use {}: it holds no allocator: {}", spec.library,
                                prefix.empty()
                                    ? "it exports no heapstress_plugin, and no malloc, plain or after mi_, "
                                      "je_, tc_ or scalable_ (--symbol-prefix names another prefix)"
                                    : fmt::format("it does not export {0}malloc and {0}free", prefix)));
  }
  // The loader gave up before any of the library's code ran, and dlopen can say why.
  if (state.stage == LOADING && WIFEXITED(status) && WEXITSTATUS(status) == kLoaderFailure &&
      dlopen(spec.library.c_str(), RTLD_NOW) == nullptr) {
    throw FileError(fmt::format("cannot load {}: {}", spec.library, dlerror()));
  }
}

}  // namespace

Outcome run(const Spec& spec, const Observer& observe) {
  const Descriptor memory(memfd_create("subject-state", 0));
  const auto state = map_state(memory);
  state->settings = spec.settings;
  state->crash.actor = -1;
  const int process = start_subject(spec, memory);

  Watcher watcher(spec, *state, process);
  int status = 0;
  for (; waitpid(process, &status, WNOHANG) == 0; std::this_thread::sleep_for(kPollInterval)) {
    if (const auto ending = watcher.look(observe)) {
      kill(process, SIGKILL);
      waitpid(process, &status, 0);
      return {*ending, 0, state};
    }
  }
  throw_if_unusable(spec, *state, status);
  if (state->crash.signal != 0) return {Ending::kCrashed, state->crash.signal, state};
  if (WIFSIGNALED(status)) return {Ending::kCrashed, WTERMSIG(status), state};
  return {state->stage == FINISHED ? Ending::kFinished : Ending::kExitedEarly, WEXITSTATUS(status), state};
}

uint64_t live_bytes(const subject_state& state) {
  int64_t bytes = 0;
  for (const actor& each : state.actors) bytes += each.live_bytes;
  return std::max<int64_t>(bytes, 0);
}

}  // namespace heapstress::subject
