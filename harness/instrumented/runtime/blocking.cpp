// Stands in for the C library's ways to block and to wake, for every library in the process.
//
// A scheduled thread never blocks in the kernel. It tries the real operation without waiting, and if that
// fails, waits in the scheduler for the object's address. Waking does both, the real operation and the
// scheduler's, so scheduled and free threads can share an object.

#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <threads.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdarg>
#include <memory>
#include <optional>

#include "harness/instrumented/runtime/clocks.hpp"
#include "harness/instrumented/runtime/holds.hpp"
#include "harness/instrumented/runtime/scheduler.hpp"
#include "harness/instrumented/runtime/system.hpp"

namespace heapstress::instrumented {
namespace {

struct Deadline {
  clockid_t clock = CLOCK_REALTIME;
  const timespec* time = nullptr;  // null for none
};

// The allocator's own calls are sites and calm points. Those of the harness are neither.
void before_synchronizing(const volatile void* object, uintptr_t caller) {
  if (!is_in_instrumented_library(caller)) return note_call_from(caller);
  if (has_turn(self) && now_step() >= turn.calm_switch_step) {
    if (Scheduled scheduled; scheduled) pass_turn(scheduled);
  }
  before_access(object, 1, Action::kSynchronize, 0, caller);
}

// Repeats `attempt` while it gives EBUSY. Empty if the thread is not in the schedule, or no longer.
template <typename Attempt>
std::optional<int> acquire(const volatile void* object, const char* name, Deadline deadline,
                           Attempt attempt) {
  for (Scheduled scheduled; scheduled;) {
    const int result = attempt(scheduled);
    if (result != EBUSY) return result;
    if (!scheduled) break;
    if (!wait(scheduled, const_cast<const void*>(object), name, step_at(deadline.clock, deadline.time)))
      return ETIMEDOUT;
  }
  return std::nullopt;
}

template <typename Object, typename RealWait>
int really_wait_until(Object* object, Deadline deadline, RealWait real_wait) {
  const timespec time = real_deadline(*deadline.time);
  return real_wait(object, deadline.clock, &time);
}

int released(const volatile void* object, int result) {
  wake(const_cast<const void*>(object), INT_MAX);
  return result;
}

// ---- Mutexes

// When a bystander has the mutex, the thread keeps its turn and really waits, so the schedule is the same
// whether or not the two meet.
int try_mutex(Scheduled& scheduled, pthread_mutex_t* mutex) {
  constexpr int kMostWaits = 10'000;
  constexpr int64_t kWaitNs = 2 * kNsPerMs;
  int result = HS_REAL(pthread_mutex_trylock)(mutex);
  for (int waits = 0; result == EBUSY && scheduled; ++waits) {
    const int owner = __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED);
    const bool is_own = owner == scheduled.thread().system_id;  // then some kinds of mutex give an error
    const auto is_owner = [&](const Thread* thread) { return owner != 0 && thread->system_id == owner; };
    if (!is_own && std::ranges::any_of(scheduled_threads(), is_owner)) break;
    excuse_real_wait();
    scheduled.unlocked([&] {
      if (waits == kMostWaits) abandon_schedule("a mutex is locked by no thread of the schedule");
      const timespec end = to_timespec(real_now_ns(CLOCK_REALTIME) + (is_own ? 0 : kWaitNs));
      result = HS_REAL(pthread_mutex_timedlock)(mutex, &end);
    });
    if (result == ETIMEDOUT) result = EBUSY;
    if (is_own) break;
  }
  return result;
}

int count_mutex(int error, int change, uintptr_t caller) {
  if (error == 0 && has_turn(self) && is_in_instrumented_library(caller)) self->mutexes_held += change;
  return error;
}

int unlock_mutex(pthread_mutex_t* mutex, uintptr_t caller) {
  return released(mutex, count_mutex(HS_REAL(pthread_mutex_unlock)(mutex), -1, caller));
}

int lock_mutex(pthread_mutex_t* mutex, Deadline deadline, uintptr_t caller) {
  if (has_turn(self) && self->window.is_open()) self->window.pass_lock(caller);
  before_synchronizing(mutex, caller);
  if (const auto result =
          acquire(mutex, "a mutex", deadline, [&](Scheduled& held) { return try_mutex(held, mutex); }))
    return count_mutex(*result, 1, caller);
  return deadline.time == nullptr ? HS_REAL(pthread_mutex_lock)(mutex)
                                  : really_wait_until(mutex, deadline, HS_REAL(pthread_mutex_clocklock));
}

// ---- Condition variables

clockid_t clock_of(const pthread_cond_t* condition) {
  constexpr unsigned kMonotonicFlag = 2;  // glibc's
  return (condition->__data.__wrefs & kMonotonicFlag) != 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
}

std::optional<int> wait_in_schedule(pthread_cond_t* condition, pthread_mutex_t* mutex, Deadline deadline,
                                    uintptr_t caller) {
  bool was_woken = false;
  {
    Scheduled scheduled;
    if (!scheduled) return std::nullopt;
    // Outside any call to the allocator, only the harness's periodic threads wait with a time limit.
    if (deadline.time != nullptr && is_in_main_program(caller) && scheduled.thread().depth == 0) {
      become_bystander(scheduled);
      return 0;
    }
    if (const int error = HS_REAL(pthread_mutex_unlock)(mutex)) return error;
    wake(scheduled, mutex, INT_MAX);
    scheduled.thread().may_wake_early = scheduled.thread().mutexes_held > 0;
    was_woken = wait(scheduled, condition, "a condition variable", step_at(deadline.clock, deadline.time));
  }
  const int error = lock_mutex(mutex, {}, 0);
  return error != 0 || was_woken ? error : ETIMEDOUT;
}

int wait_for_condition(pthread_cond_t* condition, pthread_mutex_t* mutex, Deadline deadline,
                       uintptr_t caller) {
  before_synchronizing(condition, caller);
  if (const auto result = wait_in_schedule(condition, mutex, deadline, caller)) return *result;
  if (deadline.time == nullptr) return HS_REAL(pthread_cond_wait)(condition, mutex);
  const timespec time = real_deadline(*deadline.time);
  return HS_REAL(pthread_cond_clockwait)(condition, mutex, deadline.clock, &time);
}

int notify(pthread_cond_t* condition, int count, uintptr_t caller) {
  before_synchronizing(condition, caller);
  wake(condition, count);
  return count == 1 ? HS_REAL(pthread_cond_signal)(condition) : HS_REAL(pthread_cond_broadcast)(condition);
}

// ---- Other locks

int lock_shared_or_alone(pthread_rwlock_t* lock, bool writes, Deadline deadline, uintptr_t caller) {
  before_synchronizing(lock, caller);
  const auto attempt = [&](Scheduled&) {
    return writes ? pthread_rwlock_trywrlock(lock) : pthread_rwlock_tryrdlock(lock);
  };
  if (const auto result = acquire(lock, "a read-write lock", deadline, attempt)) return *result;
  if (deadline.time == nullptr)
    return writes ? HS_REAL(pthread_rwlock_wrlock)(lock) : HS_REAL(pthread_rwlock_rdlock)(lock);
  return really_wait_until(
      lock, deadline, writes ? HS_REAL(pthread_rwlock_clockwrlock) : HS_REAL(pthread_rwlock_clockrdlock));
}

int wait_for_semaphore(sem_t* semaphore, Deadline deadline, uintptr_t caller) {
  before_synchronizing(semaphore, caller);
  const auto attempt = [&](Scheduled&) {
    return sem_trywait(semaphore) == 0 ? 0 : errno == EAGAIN ? EBUSY : errno;
  };
  if (const auto error = acquire(semaphore, "a semaphore", deadline, attempt)) {
    if (*error != 0) errno = *error;
    return *error == 0 ? 0 : -1;
  }
  return deadline.time == nullptr ? HS_REAL(sem_wait)(semaphore)
                                  : really_wait_until(semaphore, deadline, HS_REAL(sem_clockwait));
}

// ---- Futexes. As in the kernel, the result is minus an error number.

long wait_on_futex(const std::array<long, 6>& arguments) {
  const auto [address, operation, expected, timeout, unused, bits] = arguments;
  const auto* word = reinterpret_cast<const uint32_t*>(address);
  const auto* time = reinterpret_cast<const timespec*>(timeout);
  const bool is_relative = (operation & FUTEX_CMD_MASK) == FUTEX_WAIT;
  if (Scheduled scheduled; scheduled) {
    if (__atomic_load_n(word, __ATOMIC_SEQ_CST) != static_cast<uint32_t>(expected)) return -EAGAIN;
    const clockid_t clock = (operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    const uint64_t due_step = is_relative && time != nullptr ? step_after(*time) : step_at(clock, time);
    return wait(scheduled, word, "a futex", due_step) ? 0 : -ETIMEDOUT;
  }
  const timespec real_time = time == nullptr ? timespec{} : is_relative ? *time : real_deadline(*time);
  return system_call(SYS_futex, address, operation, expected,
                     time == nullptr ? 0 : reinterpret_cast<long>(&real_time), unused, bits);
}

long futex(const std::array<long, 6>& arguments, uintptr_t caller) {
  const auto [address, operation, count, second_count, second_address, bits] = arguments;
  const auto* word = reinterpret_cast<const void*>(address);
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  before_synchronizing(word, caller);
  if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) return wait_on_futex(arguments);
  if (command != FUTEX_WAKE && command != FUTEX_WAKE_BITSET)
    abandon_schedule("the allocator uses a futex for more than waiting and waking");
  // Waiters are not told apart by their bits, so all of them wake.
  const int woken = wake(word, command == FUTEX_WAKE ? static_cast<int>(count) : INT_MAX);
  const long result = system_call(SYS_futex, address, operation, count, second_count, second_address, bits);
  return result < 0 ? result : result + woken;
}

// The C library's barrier has no way to try, so this one takes its place, in and out of the schedule.
struct Barrier {
  uint32_t threads;
  std::atomic<uint32_t> arrived, round, leaving;
};
static_assert(sizeof(Barrier) <= sizeof(pthread_barrier_t));

// ---- Threads

void* run_new_thread(void* data) {
  auto& thread = *static_cast<Thread*>(data);
  enter_new_thread(thread);
  return thread.start(thread.argument);
}

void force_barrier_on_all_threads() {
  if (const Scheduled scheduled; scheduled) reveal_all_stores();
}

void note_signal(int signal) {
  if (signal != 0 && signal != SIGABRT) abandon_schedule("the allocator sends signals to threads");
}

int as_c11_result(int error) {
  return error == 0           ? thrd_success
         : error == ETIMEDOUT ? thrd_timedout
         : error == EBUSY     ? thrd_busy
                              : thrd_error;
}

pthread_mutex_t* as_posix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* as_posix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

}  // namespace

HS_EXPORTED int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  return lock_mutex(mutex, {}, HS_CALLER);
}
HS_EXPORTED int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* end) noexcept {
  return lock_mutex(mutex, {CLOCK_REALTIME, end}, HS_CALLER);
}
HS_EXPORTED int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                                        const timespec* end) noexcept {
  return lock_mutex(mutex, {clock, end}, HS_CALLER);
}
HS_EXPORTED int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  before_synchronizing(mutex, HS_CALLER);
  return count_mutex(HS_REAL(pthread_mutex_trylock)(mutex), 1, HS_CALLER);
}
HS_EXPORTED int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  return unlock_mutex(mutex, HS_CALLER);
}

HS_EXPORTED int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return wait_for_condition(condition, mutex, {}, HS_CALLER);
}
HS_EXPORTED int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                       const timespec* end) {
  return wait_for_condition(condition, mutex, {clock_of(condition), end}, HS_CALLER);
}
HS_EXPORTED int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                       const timespec* end) {
  return wait_for_condition(condition, mutex, {clock, end}, HS_CALLER);
}
HS_EXPORTED int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  return notify(condition, 1, HS_CALLER);
}
HS_EXPORTED int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  return notify(condition, INT_MAX, HS_CALLER);
}

// std::condition_variable calls those from libstdc++, where the allocator's site would be lost. It starts
// with the POSIX object, and std::unique_lock with a pointer to one.
HS_EXPORTED void wait_as_libstdcxx(pthread_cond_t* condition, pthread_mutex_t** lock) asm(
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");
HS_EXPORTED void notify_one_as_libstdcxx(pthread_cond_t* condition) asm(
    "_ZNSt18condition_variable10notify_oneEv");
HS_EXPORTED void notify_all_as_libstdcxx(pthread_cond_t* condition) asm(
    "_ZNSt18condition_variable10notify_allEv");
void wait_as_libstdcxx(pthread_cond_t* condition, pthread_mutex_t** lock) {
  wait_for_condition(condition, *lock, {}, HS_CALLER);
}
void notify_one_as_libstdcxx(pthread_cond_t* condition) { notify(condition, 1, HS_CALLER); }
void notify_all_as_libstdcxx(pthread_cond_t* condition) { notify(condition, INT_MAX, HS_CALLER); }

HS_EXPORTED int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  return lock_shared_or_alone(lock, false, {}, HS_CALLER);
}
HS_EXPORTED int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  return lock_shared_or_alone(lock, true, {}, HS_CALLER);
}
HS_EXPORTED int pthread_rwlock_timedrdlock(pthread_rwlock_t* lock, const timespec* end) noexcept {
  return lock_shared_or_alone(lock, false, {CLOCK_REALTIME, end}, HS_CALLER);
}
HS_EXPORTED int pthread_rwlock_timedwrlock(pthread_rwlock_t* lock, const timespec* end) noexcept {
  return lock_shared_or_alone(lock, true, {CLOCK_REALTIME, end}, HS_CALLER);
}
HS_EXPORTED int pthread_rwlock_clockrdlock(pthread_rwlock_t* lock, clockid_t clock,
                                           const timespec* end) noexcept {
  return lock_shared_or_alone(lock, false, {clock, end}, HS_CALLER);
}
HS_EXPORTED int pthread_rwlock_clockwrlock(pthread_rwlock_t* lock, clockid_t clock,
                                           const timespec* end) noexcept {
  return lock_shared_or_alone(lock, true, {clock, end}, HS_CALLER);
}
HS_EXPORTED int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  return released(lock, HS_REAL(pthread_rwlock_unlock)(lock));
}

HS_EXPORTED int pthread_spin_lock(pthread_spinlock_t* lock) noexcept {
  before_synchronizing(lock, HS_CALLER);
  const auto result =
      acquire(lock, "a spin lock", {}, [&](Scheduled&) { return pthread_spin_trylock(lock); });
  return result ? *result : HS_REAL(pthread_spin_lock)(lock);
}
HS_EXPORTED int pthread_spin_unlock(pthread_spinlock_t* lock) noexcept {
  return released(lock, HS_REAL(pthread_spin_unlock)(lock));
}

HS_EXPORTED int sem_wait(sem_t* semaphore) { return wait_for_semaphore(semaphore, {}, HS_CALLER); }
HS_EXPORTED int sem_timedwait(sem_t* semaphore, const timespec* end) {
  return wait_for_semaphore(semaphore, {CLOCK_REALTIME, end}, HS_CALLER);
}
HS_EXPORTED int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* end) {
  return wait_for_semaphore(semaphore, {clock, end}, HS_CALLER);
}
HS_EXPORTED int sem_post(sem_t* semaphore) noexcept {
  before_synchronizing(semaphore, HS_CALLER);
  return released(semaphore, HS_REAL(sem_post)(semaphore));
}

HS_EXPORTED int pthread_barrier_init(pthread_barrier_t* barrier, const pthread_barrierattr_t* /*attributes*/,
                                     unsigned threads) noexcept {
  if (threads == 0) return EINVAL;
  std::construct_at(reinterpret_cast<Barrier*>(barrier))->threads = threads;
  return 0;
}

HS_EXPORTED int pthread_barrier_wait(pthread_barrier_t* opaque) noexcept {
  auto& barrier = *reinterpret_cast<Barrier*>(opaque);
  const auto round_address = reinterpret_cast<long>(&barrier.round);
  before_synchronizing(opaque, HS_CALLER);
  const uint32_t round = barrier.round;
  const bool is_last = ++barrier.arrived == barrier.threads;
  if (is_last) {
    barrier.arrived = 0;
    barrier.leaving += barrier.threads;
    ++barrier.round;
    futex({round_address, FUTEX_WAKE, INT_MAX}, 0);
  }
  while (barrier.round == round) futex({round_address, FUTEX_WAIT, round}, 0);
  --barrier.leaving;
  return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

HS_EXPORTED int pthread_barrier_destroy(pthread_barrier_t* barrier) noexcept {
  while (reinterpret_cast<Barrier*>(barrier)->leaving != 0) sched_yield();
  return 0;
}

HS_EXPORTED int pthread_once(pthread_once_t* control, void (*body)()) {
  constexpr int kInProgress = 1;  // glibc's
  while (has_turn(self) && (__atomic_load_n(control, __ATOMIC_ACQUIRE) & kInProgress) != 0) sched_yield();
  return HS_REAL(pthread_once)(control, body);
}

HS_EXPORTED long syscall(long number, ...) noexcept {
  std::array<long, 6> arguments{};
  va_list list;
  va_start(list, number);
  for (long& argument : arguments) argument = va_arg(list, long);
  va_end(list);
  if (number == SYS_membarrier) force_barrier_on_all_threads();
  if (number == SYS_tgkill) note_signal(static_cast<int>(arguments[2]));
  const long result = number == SYS_futex ? futex(arguments, HS_CALLER)
                                          : system_call(number, arguments[0], arguments[1], arguments[2],
                                                        arguments[3], arguments[4], arguments[5]);
  constexpr long kHighestError = 4095;
  if (result >= 0 || result < -kHighestError) return result;
  errno = static_cast<int>(-result);
  return -1;
}

// Runtimes use it as a barrier on all threads, and a hidden store must not outlive the right to write.
HS_EXPORTED int mprotect(void* start, size_t bytes, int protection) noexcept {
  force_barrier_on_all_threads();
  return HS_REAL(mprotect)(start, bytes, protection);
}

HS_EXPORTED int pthread_create(pthread_t* handle, const pthread_attr_t* attributes, void* (*start)(void*),
                               void* argument) noexcept {
  if (Scheduled scheduled; scheduled) {
    if (Thread* thread = add_thread(scheduled)) {
      thread->start = start;
      thread->argument = argument;
      int error = 0;
      scheduled.unlocked(
          [&] { error = HS_REAL(pthread_create)(handle, attributes, run_new_thread, thread); });
      if (error == 0) thread->handle = *handle;
      if (error != 0) remove_unstarted_thread(scheduled, *thread);
      return error;
    }
    scheduled.unlocked([] { abandon_schedule("there are too many threads"); });
  }
  return HS_REAL(pthread_create)(handle, attributes, start, argument);
}

HS_EXPORTED int pthread_join(pthread_t handle, void** result) {
  if (Scheduled scheduled; scheduled && handle != pthread_self()) {
    const auto threads = scheduled_threads();
    if (const auto found = std::ranges::find(threads, handle, &Thread::handle); found != threads.end())
      wait(scheduled, *found, "the end of a thread");
  }
  return HS_REAL(pthread_join)(handle, result);
}

HS_EXPORTED int pthread_kill(pthread_t thread, int signal) noexcept {
  if (thread != pthread_self()) note_signal(signal);
  return HS_REAL(pthread_kill)(thread, signal);
}

HS_EXPORTED int pthread_cancel(pthread_t thread) {
  abandon_schedule("the allocator cancels a thread");
  return HS_REAL(pthread_cancel)(thread);
}

// The harness stops a thread this way once the case is decided.
HS_EXPORTED int pause() {
  if (Scheduled scheduled; scheduled && is_in_main_program(HS_CALLER)) {
    note_case_decided();
    wait(scheduled, nullptr, "the end of the case");
  }
  return HS_REAL(pause)();
}

// The C library's <threads.h> calls its own functions directly, past those above.

HS_EXPORTED int mtx_lock(mtx_t* mutex) { return as_c11_result(lock_mutex(as_posix(mutex), {}, HS_CALLER)); }
HS_EXPORTED int mtx_timedlock(mtx_t* mutex, const timespec* end) {
  return as_c11_result(lock_mutex(as_posix(mutex), {CLOCK_REALTIME, end}, HS_CALLER));
}
HS_EXPORTED int mtx_unlock(mtx_t* mutex) { return as_c11_result(unlock_mutex(as_posix(mutex), HS_CALLER)); }
HS_EXPORTED int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return as_c11_result(wait_for_condition(as_posix(condition), as_posix(mutex), {}, HS_CALLER));
}
HS_EXPORTED int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* end) {
  return as_c11_result(
      wait_for_condition(as_posix(condition), as_posix(mutex), {CLOCK_REALTIME, end}, HS_CALLER));
}
HS_EXPORTED int cnd_signal(cnd_t* condition) {
  return as_c11_result(notify(as_posix(condition), 1, HS_CALLER));
}
HS_EXPORTED int cnd_broadcast(cnd_t* condition) {
  return as_c11_result(notify(as_posix(condition), INT_MAX, HS_CALLER));
}
HS_EXPORTED void call_once(once_flag* flag, void (*body)()) { pthread_once(&flag->__data, body); }

HS_EXPORTED int thrd_create(thrd_t* thread, thrd_start_t start, void* argument) {
  const auto as_posix_start = reinterpret_cast<void* (*)(void*)>(reinterpret_cast<void (*)()>(start));
  return as_c11_result(pthread_create(thread, nullptr, as_posix_start, argument));
}

HS_EXPORTED int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int error = pthread_join(thread, &returned);
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<intptr_t>(returned));
  return as_c11_result(error);
}

}  // namespace heapstress::instrumented
