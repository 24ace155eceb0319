// Stands in for the C library's clocks and sleeps, and for its view of the processors.

#include "harness/instrumented/runtime/clocks.hpp"

#include <sched.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "harness/instrumented/runtime/machine_code.hpp"
#include "harness/instrumented/runtime/scheduler.hpp"
#include "harness/instrumented/runtime/system.hpp"

namespace heapstress::instrumented {
namespace {

// Collectors size their gangs by this. It gives several workers of every sort, and the same on any machine.
constexpr int kProcessors = 6;
constexpr int kReadingsOfASpin = 1000;

int64_t monotonic_start_ns = 0, calendar_start_ns = 0;
std::atomic<int64_t> lead_ns = 0;  // of every clock over the real one, once the schedule is abandoned

// CLOCK_BOOTTIME stays real, for the harness's time limits.
bool is_virtual(clockid_t clock) {
  return clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_MONOTONIC_COARSE ||
         clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
}

int64_t virtual_now_ns(clockid_t clock) {
  const bool is_calendar = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
  return (is_calendar ? calendar_start_ns : monotonic_start_ns) +
         static_cast<int64_t>(now_step()) * kNsPerStep;
}

// Reading the clock takes no step, since the harness reads it more often in one run than in another. But code
// that is not instrumented may wait for it in a loop.
void let_time_pass_if_spinning() {
  static uint64_t last_step = 0;
  static int readings = 0;
  readings = now_step() == last_step ? readings + 1 : 0;
  last_step = now_step();
  if (readings < kReadingsOfASpin) return;
  if (Scheduled scheduled; scheduled) yield(scheduled);
}

// False if the thread has yet to sleep in real time.
bool sleep_in_schedule(const timespec& length, uintptr_t caller) {
  note_call_from(caller);
  Scheduled scheduled;
  if (!scheduled || length.tv_sec < 0 || length.tv_nsec < 0 || length.tv_nsec >= kNsPerSecond) return false;
  // The harness may be waiting for a bystander, which needs real time.
  if (is_in_main_program(caller) && to_ns(length) >= kNsPerMs) {
    excuse_real_wait();
    scheduled.unlocked([] { really_sleep(kNsPerMs); });
  }
  return scheduled && !wait(scheduled, nullptr, "the end of a sleep", step_after(length));
}

int yield_processor(uintptr_t caller) {
  note_call_from(caller);
  if (Scheduled scheduled; scheduled) {
    yield(scheduled);
    return 0;
  }
  return static_cast<int>(system_call(SYS_sched_yield));
}

}  // namespace

// Whole seconds, so that times round alike in every run.
void enter_virtual_time() {
  monotonic_start_ns = real_now_ns(CLOCK_MONOTONIC) / kNsPerSecond * kNsPerSecond;
  calendar_start_ns = real_now_ns(CLOCK_REALTIME) / kNsPerSecond * kNsPerSecond;
}

void leave_virtual_time() {
  lead_ns = std::max({int64_t{0}, virtual_now_ns(CLOCK_MONOTONIC) - real_now_ns(CLOCK_MONOTONIC),
                      virtual_now_ns(CLOCK_REALTIME) - real_now_ns(CLOCK_REALTIME)});
}

// Beyond a day is for ever, or else time would jump there as soon as all threads wait.
uint64_t step_after(const timespec& length) {
  constexpr int64_t kForEverNs = 24 * 3600 * kNsPerSecond;
  const int64_t ns = std::max<int64_t>(to_ns(length), 0);
  return ns > kForEverNs ? kNever : now_step() + ns / kNsPerStep + 1;
}

uint64_t step_at(clockid_t clock, const timespec* deadline) {
  if (deadline == nullptr) return kNever;
  const int64_t now_ns = is_virtual(clock) ? virtual_now_ns(clock) : real_now_ns(clock);
  return step_after(to_timespec(to_ns(*deadline) - now_ns));
}

timespec real_deadline(const timespec& deadline) {
  return lead_ns == 0 ? deadline : to_timespec(std::max<int64_t>(to_ns(deadline) - lead_ns, 0));
}

HS_EXPORTED int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (is_virtual(clock) && has_turn(self)) let_time_pass_if_spinning();
  if (is_virtual(clock) && has_turn(self)) {
    *now = to_timespec(virtual_now_ns(clock));
    return 0;
  }
  const int result = HS_REAL(clock_gettime)(clock, now);
  if (result == 0 && is_virtual(clock)) *now = to_timespec(to_ns(*now) + lead_ns);
  return result;
}

HS_EXPORTED int gettimeofday(timeval* now, void* /*zone*/) noexcept {
  timespec exact{};
  clock_gettime(CLOCK_REALTIME, &exact);
  TIMESPEC_TO_TIMEVAL(now, &exact);
  return 0;
}

HS_EXPORTED int timespec_get(timespec* now, int base) noexcept {
  return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
}

HS_EXPORTED time_t time(time_t* copy) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy != nullptr) *copy = now.tv_sec;
  return now.tv_sec;
}

HS_EXPORTED int nanosleep(const timespec* length, timespec* rest) {
  return sleep_in_schedule(*length, HS_CALLER) ? 0 : HS_REAL(nanosleep)(length, rest);
}

HS_EXPORTED int clock_nanosleep(clockid_t clock, int flags, const timespec* end, timespec* rest) {
  if (!is_virtual(clock)) return HS_REAL(clock_nanosleep)(clock, flags, end, rest);
  const bool is_absolute = (flags & TIMER_ABSTIME) != 0;
  const timespec length =
      is_absolute ? to_timespec(std::max<int64_t>(to_ns(*end) - virtual_now_ns(clock), 0)) : *end;
  if (sleep_in_schedule(length, HS_CALLER)) return 0;
  const timespec real_end = is_absolute ? real_deadline(*end) : *end;
  return HS_REAL(clock_nanosleep)(clock, flags, &real_end, rest);
}

HS_EXPORTED int usleep(useconds_t microseconds) {
  return sleep_in_schedule(to_timespec(microseconds * int64_t{1000}), HS_CALLER)
             ? 0
             : HS_REAL(usleep)(microseconds);
}

HS_EXPORTED unsigned sleep(unsigned seconds) {
  return sleep_in_schedule({seconds, 0}, HS_CALLER) ? 0 : HS_REAL(sleep)(seconds);
}

HS_EXPORTED int thrd_sleep(const timespec* length, timespec* rest) {
  return sleep_in_schedule(*length, HS_CALLER) ? 0 : HS_REAL(thrd_sleep)(length, rest);
}

HS_EXPORTED int sched_yield() noexcept { return yield_processor(HS_CALLER); }
HS_EXPORTED void thrd_yield() { yield_processor(HS_CALLER); }

HS_EXPORTED int get_nprocs() noexcept { return has_turn(self) ? kProcessors : HS_REAL(get_nprocs)(); }

HS_EXPORTED long sysconf(int name) noexcept {
  const long real = HS_REAL(sysconf)(name);
  if (!has_turn(self)) return real;
  if (name == _SC_NPROCESSORS_CONF) return std::max<long>(real, kProcessors);
  return name == _SC_NPROCESSORS_ONLN ? kProcessors : real;
}

HS_EXPORTED int sched_getaffinity(pid_t process, size_t bytes, cpu_set_t* allowed) noexcept {
  if (!has_turn(self)) return HS_REAL(sched_getaffinity)(process, bytes, allowed);
  std::memset(allowed, 0, bytes);
  for (int processor = 0; processor < kProcessors; ++processor) CPU_SET_S(processor, bytes, allowed);
  return 0;
}

// Tables that were sized for the pretended processors outlive the schedule.
HS_EXPORTED int sched_getcpu() noexcept {
  constexpr uint64_t kStepsOnAProcessor = 10'000;
  if (has_turn(self)) return static_cast<int>(now_step() / kStepsOnAProcessor % kProcessors);
  const int real = HS_REAL(sched_getcpu)();
  return now_step() != 0 ? real % kProcessors : real;
}

}  // namespace heapstress::instrumented
