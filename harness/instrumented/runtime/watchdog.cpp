// The one part of the runtime that lives in real time. It decides nothing in a run that keeps to the
// schedule, and it judges a thread by its state and processor time, so a busy machine changes none of its
// conclusions.

#include "harness/instrumented/runtime/watchdog.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "harness/instrumented/runtime/scheduler.hpp"
#include "harness/instrumented/runtime/system.hpp"

namespace heapstress::instrumented {
namespace {

constexpr int64_t kTickNs = 10 * kNsPerMs;
constexpr int kPatienceTicks = 20;
constexpr int64_t kLongestUnseenRunNs = 2 * kNsPerSecond;
constexpr uint64_t kStepsOfABusyTick = 1000;

using Text = std::array<char, 256>;

Text read_start_of(const char* path) {
  Text text{};
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  if (read(file, text.data(), text.size() - 1) < 0) text[0] = '\0';
  close(file);
  return text;
}

Text read_task_file(int thread, const char* name) {
  Text path;
  std::snprintf(path.data(), path.size(), "/proc/self/task/%d/%s", thread, name);
  return read_start_of(path.data());
}

bool is_asleep(int thread) {
  const Text status = read_task_file(thread, "stat");
  const char* name_end = std::strrchr(status.data(), ')');
  return name_end != nullptr && name_end[2] == 'S';
}

struct Census {
  size_t threads = 0;
  bool are_all_asleep = true;
};

Census count_other_threads() {
  Census census;
  DIR* folder = opendir("/proc/self/task");
  if (folder == nullptr) return census;
  while (const dirent* entry = readdir(folder)) {
    const int thread = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (thread == 0 || thread == gettid()) continue;
    ++census.threads;
    census.are_all_asleep = census.are_all_asleep && is_asleep(thread);
  }
  closedir(folder);
  return census;
}

// Its signal could yet wake somebody.
bool has_timer() {
  itimerval alarm{};
  getitimer(ITIMER_REAL, &alarm);
  return timerisset(&alarm.it_value) || read_start_of("/proc/self/timers")[0] != '\0';
}

int64_t processor_ns_of(int thread) {
  constexpr int kClockOfAThread = 6;  // the kernel's encoding, as in pthread_getcpuclockid
  return real_now_ns(static_cast<clockid_t>(~static_cast<uint32_t>(thread) << 3) | kClockOfAThread);
}

class Watchdog {
 public:
  void tick() {
    const uint64_t step = now_step();
    const uint64_t progress = step - last_step_;
    last_step_ = step;
    const bool is_excused = excused_waits() != last_excuses_;
    last_excuses_ = excused_waits();
    const int holder = turn.holder.load()->system_id;

    watch_for_standstill(holder == 0 && progress == 0);
    watch_for_unseen_wait(holder, holder != 0 && !is_excused && progress < kStepsOfABusyTick);
    watch_for_unseen_run(holder, holder != 0 && !is_excused && progress == 0);
  }

 private:
  void watch_for_standstill(bool is_idle) {
    const Standstill standstill = is_idle ? look_for_standstill() : Standstill::kNone;
    idle_ticks_ = standstill == Standstill::kNone ? 0 : idle_ticks_ + 1;
    if (idle_ticks_ < kPatienceTicks) return;
    if (standstill == Standstill::kAfterCase) return run_without_harness();
    const Census census = count_other_threads();
    if (!census.are_all_asleep) return;
    if (census.threads > known_thread_count())
      return abandon_schedule("all threads wait, perhaps for one that was not started by pthread_create");
    if (has_timer()) return abandon_schedule("all threads wait, perhaps for the signal of a timer");
    if (look_for_standstill() == Standstill::kAllBlocked) report_deadlock();
  }

  // Many short waits are as bad as a long one, so the score only fades.
  void watch_for_unseen_wait(int holder, bool is_slow) {
    const bool is_waiting = is_slow && is_asleep(holder) && count_other_threads().are_all_asleep;
    waiting_score_ = std::max(0, waiting_score_ + (is_waiting ? 1 : -1));
    if (waiting_score_ < kPatienceTicks) return;
    const Text call = read_task_file(holder, "syscall");
    if (call[0] == 'r') return;  // "running": it has just woken, and its next wait will name the call
    Text name = read_task_file(holder, "comm");
    name[std::strcspn(name.data(), "\n")] = '\0';
    std::snprintf(reason_.data(), reason_.size(), "thread '%.16s' blocked in system call %ld", name.data(),
                  std::strtol(call.data(), nullptr, 10));
    abandon_schedule(reason_.data());
  }

  void watch_for_unseen_run(int holder, bool is_still) {
    if (!is_still || holder != still_thread_) {
      still_thread_ = is_still ? holder : 0;
      still_since_ns_ = is_still ? processor_ns_of(holder) : 0;
    } else if (processor_ns_of(holder) - still_since_ns_ > kLongestUnseenRunNs) {
      abandon_schedule("a thread ran for seconds in code that is not instrumented");
    }
  }

  uint64_t last_step_ = 0, last_excuses_ = 0;
  int idle_ticks_ = 0, waiting_score_ = 0;
  int still_thread_ = 0;
  int64_t still_since_ns_ = 0;
  Text reason_{};
};

void* watch(void* /*unused*/) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  pthread_setname_np(pthread_self(), "schedule-watch");
  for (Watchdog watchdog; turn.is_scheduled; watchdog.tick()) really_sleep(kTickNs);
  return nullptr;
}

}  // namespace

void start_watchdog() {
  pthread_t thread{};
  if (HS_REAL(pthread_create)(&thread, nullptr, watch, nullptr) != 0)
    abandon_schedule("the system refused a new thread");
}

}  // namespace heapstress::instrumented
