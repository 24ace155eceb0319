#include "harness/instrumented/runtime/scheduler.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <memory>
#include <utility>

#include "harness/base/random.hpp"
#include "harness/instrumented/runtime/clocks.hpp"
#include "harness/instrumented/runtime/holds.hpp"
#include "harness/instrumented/runtime/machine_code.hpp"
#include "harness/instrumented/runtime/system.hpp"
#include "harness/instrumented/runtime/watchdog.hpp"

namespace heapstress::instrumented {
namespace {

constexpr size_t kMostThreads = 2048;
// A turn that meets no calm point ends anywhere, once it is this many times overdue.
constexpr uint64_t kOverdueFactor = 8;
constexpr uint32_t kShortestTurnSteps = 4000;
constexpr uint64_t kFirstYieldSteps = 4000;
constexpr uint32_t kMostYieldDoublings = 5;

enum Signal : uint32_t { kStayParked, kGo, kDescribeYourself };

constinit Thread nobody;
// Raw storage, so that a process without a schedule never touches it.
alignas(Thread) std::byte thread_storage[kMostThreads][sizeof(Thread)];
[[gnu::tls_model("initial-exec")]] constinit thread_local Thread* own = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool holds_lock = false;

FutexLock lock;  // guards all below
std::array<Thread*, kMostThreads> members;
size_t member_count = 0;
size_t bystander_count = 0;
Random choices(0);
uint32_t longest_turn_steps = 0;
uint64_t overdue_step = 0;
uint64_t skipped_steps = 0;
uint32_t jumps_left_in_hold = 0;
bool runs_without_harness = false;
bool is_case_decided = false;
ScheduleObserver* the_observer = nullptr;
ScheduleStatistics running_statistics, statistics_at_end;
pthread_key_t exit_key;
std::atomic<uint64_t> excuses = 0;

struct Locked {
  Locked() {
    holds_lock = true;
    lock.lock();
  }
  ~Locked() {
    lock.unlock();
    holds_lock = false;
  }
};

bool has_harness_thread() {
  return std::ranges::any_of(scheduled_threads(), [](const Thread* thread) { return thread->is_of_harness; });
}

void make_runnable(Thread& thread, bool timed_out) {
  thread.state = Thread::State::kRunnable;
  thread.awaited = nullptr;
  thread.due_step = kNever;
  thread.timed_out = timed_out;
  thread.may_wake_early = false;
}

template <typename Condition>
Thread* any_thread_that(Condition condition) {
  const auto count = std::ranges::count_if(scheduled_threads(), condition);
  if (count == 0) return nullptr;
  uint32_t left = choices.below(count);
  return *std::ranges::find_if(scheduled_threads(),
                               [&](Thread* thread) { return condition(thread) && left-- == 0; });
}

// False if the threads have only spun and napped, with the workload waiting for them, for as long as makes a
// hang. To get there soon, they oversleep.
bool jump_to(uint64_t step) {
  constexpr uint32_t kPunctualJumps = 5000, kJumpsOfAHang = 40'000;
  constexpr uint64_t kOversleepSteps = 2 * kNsPerMs / kNsPerStep;
  if (turn.jumps_since_progress >= kJumpsOfAHang) return false;
  if (++turn.jumps_since_progress > kPunctualJumps) step += kOversleepSteps;
  skipped_steps += step - now_step();
  turn.steps = step;
  return true;
}

// With nobody runnable. Threads that spin, or nap again and again, most likely wait for a held one, so that
// goes first, and no time passes for it.
Thread* first_due() {
  const bool any_held = std::ranges::any_of(
      scheduled_threads(), [](const Thread* thread) { return thread->state == Thread::State::kHeld; });
  Thread* first = nullptr;
  for (Thread* thread : scheduled_threads()) {
    const bool is_passed_over = thread->state == Thread::State::kYielding ||
                                (thread->state == Thread::State::kWaiting && jumps_left_in_hold == 0);
    if (thread->due_step == kNever || (any_held && is_passed_over)) continue;
    if (first == nullptr || thread->due_step < first->due_step) first = thread;
  }
  if (first == nullptr) return nullptr;
  if (first->state != Thread::State::kHeld) {
    if (any_held) --jumps_left_in_hold;
    if (!jump_to(first->due_step) && !any_held) return nullptr;
  }
  make_runnable(*first, true);
  return first;
}

Thread* choose_next(Thread* last) {
  if (!runs_without_harness && !has_harness_thread()) return nullptr;
  for (Thread* thread : scheduled_threads()) {
    if (thread->due_step > now_step()) continue;
    const bool was_held = thread->state == Thread::State::kHeld;
    make_runnable(*thread, true);
    if (was_held) return thread;
  }
  if (Thread* other = any_thread_that(
          [&](const Thread* thread) { return thread != last && thread->state == Thread::State::kRunnable; }))
    return other;
  return last != nullptr && last->state == Thread::State::kRunnable ? last : first_due();
}

void plan_turn() {
  const uint64_t length = kShortestTurnSteps + choices.below(longest_turn_steps);
  turn.calm_switch_step = now_step() + length;
  overdue_step = now_step() + kOverdueFactor * length;
  for (const Thread* thread : scheduled_threads()) {
    if (thread->state == Thread::State::kHeld) overdue_step = std::min(overdue_step, thread->due_step);
    if (thread->state == Thread::State::kWaiting)
      turn.calm_switch_step = std::min(turn.calm_switch_step, thread->due_step);
  }
  turn.calm_switch_step = std::min(turn.calm_switch_step, overdue_step);
  turn.attention_step = overdue_step;
}

// Returns the thread to wake once the lock is released, if any.
Thread* give_turn_after(Thread* last) {
  Thread* next = choose_next(last);
  turn.holder = next != nullptr ? next : &nobody;
  if (next == nullptr) return nullptr;
  plan_turn();
  if (next == last) return nullptr;
  ++running_statistics.switches;
  next->signal = kGo;
  return next;
}

void give_turn_and_wake() {
  if (Thread* next = give_turn_after(nullptr)) futex_wake(next->signal);
}

void park(Thread& thread) {
  for (uint32_t signal = kStayParked; (signal = thread.signal) != kGo;) {
    if (signal == kDescribeYourself) {
      the_observer->on_blocked_thread(thread.awaited_name);
      thread.signal = kStayParked;
    }
    futex_wait(thread.signal, kStayParked);
  }
  thread.signal = kStayParked;
}

void switch_away(Scheduled& scheduled) {
  Thread& thread = scheduled.thread();
  thread.window.close();
  Thread* next = give_turn_after(&thread);
  if (has_turn(&thread)) return;
  scheduled.unlocked([&] {
    if (next != nullptr) futex_wake(next->signal);
    park(thread);
  });
}

void remove_member(Thread& thread) {
  member_count = std::remove(members.begin(), members.begin() + member_count, &thread) - members.begin();
  // A guest may have come already, a moment before the last mutator's thread is gone.
  const auto is_of_case = [](const Thread* other) { return other->is_of_harness && !other->is_bystander; };
  if (std::ranges::none_of(scheduled_threads(), is_of_case)) statistics_at_end = final_statistics();
}

int wake_locked(const void* object, int count) {
  const auto waits = [&](const Thread* thread) { return object != nullptr && thread->awaited == object; };
  int woken = 0;
  for (Thread* thread = nullptr; woken < count && (thread = any_thread_that(waits)) != nullptr; ++woken)
    make_runnable(*thread, false);
  return woken;
}

// Runs after the thread's other destructors, which may well call the allocator.
void leave_at_exit(void* data) {
  auto& thread = *static_cast<Thread*>(data);
  if (++thread.exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(exit_key, data);
    return;
  }
  self = nullptr;
  own = &nobody;
  if (!turn.is_scheduled) return;
  const Locked locked;
  if (!turn.is_scheduled) return;
  thread.is_in_use = false;
  if (thread.is_bystander) --bystander_count;
  if (!has_turn(&thread)) return;
  thread.window.close();
  remove_member(thread);
  wake_locked(&thread, INT_MAX);
  give_turn_and_wake();
}

Thread* new_member() {
  static size_t made = 0;
  const auto at = [](size_t index) { return reinterpret_cast<Thread*>(thread_storage[index]); };
  size_t index = 0;
  while (index < made && at(index)->is_in_use) ++index;
  if (index == kMostThreads) return nullptr;
  made = std::max(made, index + 1);
  Thread* thread = members[member_count++] = std::construct_at(at(index));
  thread->is_in_use = true;
  return thread;
}

void adopt(Thread& thread, const void* stack_end) {
  own = &thread;
  thread.stack_end = reinterpret_cast<uintptr_t>(stack_end);
  thread.system_id = gettid();
  pthread_setspecific(exit_key, &thread);
}

// Only the forking thread lives on, and it may have been given a taken lock.
void run_freely_in_child() {
  turn.is_scheduled = false;
  turn.holder = &nobody;
  std::construct_at(&lock);
  leave_virtual_time();
}

}  // namespace

constinit Turn turn{.holder = &nobody};
constinit thread_local Thread* self = nullptr;

void note_call_from(uintptr_t caller) {
  if (is_in_main_program(caller) && has_turn(self) && self->is_of_harness) turn.jumps_since_progress = 0;
}

void Scheduled::take_lock() {
  holds_lock = true;
  lock.lock();
}

void Scheduled::release_lock() {
  lock.unlock();
  holds_lock = false;
}

Scheduled::Scheduled() : thread_(has_turn(self) ? self : nullptr) {
  if (thread_ == nullptr) return;
  saved_errno_ = errno;
  thread_->is_in_runtime = true;
  self = nullptr;
  take_lock();
}

Scheduled::~Scheduled() {
  if (thread_ == nullptr) return;
  if (has_turn(thread_)) {
    self = thread_;
    turn.attention_step = thread_->window.is_open() ? 0 : overdue_step;
  }
  release_lock();
  thread_->is_in_runtime = false;
  errno = saved_errno_;
}

void begin_schedule(const ScheduleSettings& settings, ScheduleObserver& observer) {
  the_observer = &observer;
  choices = Random(derive_seed(settings.seed, 0));
  longest_turn_steps = 4000 << choices.below(5);
  note_loaded_libraries();
  configure_holds(settings);
  enter_virtual_time();
  pthread_key_create(&exit_key, leave_at_exit);
  pthread_atfork(nullptr, nullptr, run_freely_in_child);

  Thread& thread = *new_member();
  thread.is_of_harness = true;
  thread.handle = pthread_self();
  adopt(thread, environ);
  plan_turn();
  turn.holder = &thread;
  turn.is_scheduled = true;
  start_watchdog();
  self = &thread;
}

void abandon_schedule(const char* reason) {
  if (!turn.is_scheduled || holds_lock) return;
  {
    const Locked locked;
    if (!turn.is_scheduled) return;
    reveal_all_stores();
    leave_virtual_time();
    turn.holder = &nobody;
    turn.is_scheduled = false;
    for (Thread* thread : scheduled_threads()) {
      thread->timed_out = false;
      thread->signal = kGo;
      futex_wake(thread->signal);
    }
  }
  the_observer->on_schedule_abandoned(reason);
}

uint64_t steps_taken() { return now_step() - skipped_steps; }
ScheduleObserver& observer() { return *the_observer; }
ScheduleStatistics& statistics() { return running_statistics; }

ScheduleStatistics final_statistics() {
  if (statistics_at_end.steps != 0) return statistics_at_end;
  ScheduleStatistics now = running_statistics;
  now.steps = steps_taken();
  return now;
}

std::span<Thread* const> scheduled_threads() { return {members.data(), member_count}; }

bool wait(Scheduled& scheduled, const void* object, const char* name, uint64_t due_step) {
  Thread& thread = scheduled.thread();
  thread.state = Thread::State::kWaiting;
  thread.awaited = object;
  thread.awaited_name = name;
  thread.due_step = due_step;
  thread.yields_in_a_row = 0;
  switch_away(scheduled);
  return !thread.timed_out;
}

int wake(Scheduled& scheduled, const void* object, int count) {
  const int woken = wake_locked(object, count);
  // As on a real machine, the woken thread sometimes gets ahead of the one that woke it.
  if (woken > 0 && choices.one_in(4)) turn.calm_switch_step = now_step();
  scheduled.thread().window.close();
  return woken;
}

void wake_early(Scheduled& /*scheduled*/) {
  for (Thread* thread : scheduled_threads()) {
    if (thread->may_wake_early) make_runnable(*thread, false);
  }
}

int wake(const void* object, int count) {
  if (!turn.is_scheduled || holds_lock) return 0;
  if (Scheduled scheduled; scheduled) return wake(scheduled, object, count);
  const Locked locked;
  if (!turn.is_scheduled) return 0;
  const int woken = wake_locked(object, count);
  if (woken > 0 && has_turn(&nobody)) give_turn_and_wake();
  return woken;
}

void yield(Scheduled& scheduled) {
  Thread& thread = scheduled.thread();
  thread.state = Thread::State::kYielding;
  thread.awaited_name = "another thread, in a loop";
  thread.due_step =
      now_step() + (kFirstYieldSteps << std::min(thread.yields_in_a_row++, kMostYieldDoublings));
  switch_away(scheduled);
}

void pass_turn(Scheduled& scheduled) {
  scheduled.thread().yields_in_a_row = 0;
  switch_away(scheduled);
}

bool pass_turn_if_overdue(Scheduled& scheduled) {
  if (now_step() < overdue_step) return false;
  pass_turn(scheduled);
  return true;
}

bool could_another_run(Scheduled& scheduled, uint64_t due_step) {
  return std::ranges::any_of(scheduled_threads(), [&](const Thread* thread) {
    if (thread == &scheduled.thread() || thread->state == Thread::State::kHeld) return false;
    return thread->state != Thread::State::kWaiting || thread->due_step < due_step;
  });
}

void stand_still(Scheduled& scheduled, uint64_t due_step) {
  // An idle worker that looks for tasks is just the partner that a hold needs.
  const auto is_yielding = [](const Thread* thread) { return thread->state == Thread::State::kYielding; };
  if (Thread* idle = any_thread_that(is_yielding)) make_runnable(*idle, true);
  jumps_left_in_hold = 1;
  scheduled.thread().state = Thread::State::kHeld;
  scheduled.thread().due_step = due_step;
  switch_away(scheduled);
}

void end_hold_sooner(Thread& held, uint64_t due_step) {
  held.due_step = std::min(held.due_step, due_step);
  overdue_step = std::min(overdue_step, due_step);
  turn.calm_switch_step = std::min(turn.calm_switch_step, due_step);
}

Thread* add_thread(Scheduled& scheduled) {
  Thread& parent = scheduled.thread();
  parent.window.close();
  Thread* thread = new_member();
  if (thread != nullptr) thread->is_of_harness = parent.is_of_harness && parent.depth == 0;
  return thread;
}

void remove_unstarted_thread(Scheduled& /*scheduled*/, Thread& thread) {
  remove_member(thread);
  thread.is_in_use = false;
}

void enter_new_thread(Thread& thread) {
  thread.is_in_runtime = true;
  adopt(thread, __builtin_frame_address(0));
  park(thread);
  { const Locked until_the_giver_is_done; }
  thread.is_in_runtime = false;
  self = &thread;
}

void become_bystander(Scheduled& scheduled) {
  Thread& thread = scheduled.thread();
  thread.window.close();
  if (!std::exchange(thread.is_bystander, true)) ++bystander_count;
  remove_member(thread);
  give_turn_and_wake();
}

bool enter_as_guest() {
  if (own == nullptr)
    abandon_schedule("a thread that was not started by pthread_create ran the allocator's code");
  if (own == nullptr || !own->is_bystander || own->is_in_runtime || holds_lock) return false;
  Thread& thread = *own;
  {
    const Locked locked;
    if (!turn.is_scheduled) return false;
    thread.is_in_runtime = true;
    members[member_count++] = &thread;
    turn.jumps_since_progress = 0;
    if (has_turn(&nobody)) give_turn_and_wake();
  }
  park(thread);
  { const Locked until_the_giver_is_done; }
  thread.is_in_runtime = false;
  self = &thread;
  return has_turn(self);
}

void leave_as_guest() {
  if (Scheduled scheduled; scheduled) become_bystander(scheduled);
}

void note_case_decided() { is_case_decided = true; }

Standstill look_for_standstill() {
  const Locked locked;
  if (!has_turn(&nobody) || is_case_decided) return Standstill::kNone;
  return has_harness_thread() ? Standstill::kAllBlocked : Standstill::kAfterCase;
}

void run_without_harness() {
  const Locked locked;
  runs_without_harness = true;
  turn.jumps_since_progress = 0;
  if (turn.is_scheduled && has_turn(&nobody)) give_turn_and_wake();
}

size_t known_thread_count() {
  const Locked locked;
  return bystander_count + std::ranges::count_if(scheduled_threads(),
                                                 [](const Thread* thread) { return !thread->is_bystander; });
}

void report_deadlock() {
  for (Thread* thread : scheduled_threads()) {
    thread->signal = kDescribeYourself;
    futex_wake(thread->signal);
    while (thread->signal == kDescribeYourself) really_sleep(kNsPerMs);
  }
  the_observer->on_deadlock();
}

void excuse_real_wait() { ++excuses; }
uint64_t excused_waits() { return excuses; }

}  // namespace heapstress::instrumented
