// Runs the threads of a process one at a time, in an order that follows from a seed.
//
// They stay real threads, so debuggers and crash reports see them as usual. One has the turn, and the others
// sleep on a futex of their own. Time is the count of steps, which are the calls from instrumented code; when
// every thread waits, it jumps to the first deadline. A thread loses its turn in three ways:
// - it waits for something (blocking.cpp), sleeps or spins;
// - its turn is used up, and it comes to a calm point: a call from the harness, or a lock;
// - it is held in mid-operation, or another thread's hold ends (holds.hpp).
//
// No decision depends on an address or on real time, only on whether two addresses are equal or, for an
// early load, neighbours. So a run repeats even though the layout of memory does not.
//
// The harness's own periodic threads, which report progress and deliver events, are bystanders: they leave
// the schedule, and keep real time. What they do never counts as a step. One that calls the allocator, as the
// main thread does to shut it down, is a guest in the schedule for that call.
//
// Any wait may end spuriously, and every lock is also really taken. So the schedule can be abandoned at any
// moment, when something blocks in a way that it cannot see (watchdog.cpp), and the threads then run freely.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "harness/instrumented/runtime/weak_memory.hpp"
#include "harness/instrumented/runtime_interface.hpp"

namespace heapstress::instrumented {

constexpr uint64_t kNever = UINT64_MAX;
constexpr int64_t kNsPerStep = 4;

struct Access {
  uintptr_t address = 0;
  uint32_t bytes = 0;
  Action action = Action::kRead;
  uintptr_t caller = 0;
  int order = __ATOMIC_RELAXED;  // of an atomic access
};

struct Thread {
  enum class State { kRunnable, kWaiting, kYielding, kHeld };
  static constexpr uint32_t kKeptCallers = 128;

  // The return addresses of its instrumented frames, as a ring.
  uint32_t depth = 0;
  std::array<uintptr_t, kKeptCallers> callers{};
  uintptr_t stack_end = 0;
  int mutexes_held = 0;  // that the allocator's code has locked

  // The word that it may be spinning on.
  uintptr_t polled_address = 0;
  uint32_t polls = 0;
  uint32_t loads_elsewhere = 0;
  uint32_t yields_in_a_row = 0;

  State state = State::kRunnable;
  const void* awaited = nullptr;
  const char* awaited_name = nullptr;
  uint64_t due_step = kNever;
  bool timed_out = false;
  bool may_wake_early = false;  // it waits for a condition variable of the allocator's
  std::atomic<uint32_t> signal = 0;

  bool is_in_use = false;
  bool is_of_harness = false;  // as opposed to started by the allocator
  bool is_bystander = false;
  bool is_in_runtime = false;
  int exit_rounds = 0;
  std::atomic<int> system_id = 0;
  pthread_t handle{};
  void* (*start)(void*) = nullptr;
  void* argument = nullptr;

  StoreWindow window;
  struct Hold {
    uint64_t number = 0;
    uint32_t site = 0;
    Access access;    // that it stands before
    Access released;  // by which it has just released the stores in its window
    bool has_partner = false;
    bool partner_wrote_plainly = false;
    bool ignores_a_lock = false;
    bool is_data_race = false;
    Sighting partner;
  } hold;
};

// What every hook reads.
struct alignas(64) Turn {
  std::atomic<Thread*> holder;        // never null, so it differs from `self` on any other thread
  std::atomic<uint64_t> steps = 0;    // only the holder writes these
  uint64_t attention_step = 0;        // from here on, every access takes the slow path
  uint64_t calm_switch_step = 0;      // from here on, a calm point passes the turn
  uint32_t jumps_since_progress = 0;  // of time, since the workload last did anything
  std::atomic<bool> is_scheduled = false;
};

extern constinit Turn turn;
// Null outside the schedule, and inside the runtime, so that neither an observer nor a signal handler enters
// it again.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Thread* self;

inline bool has_turn(const Thread* thread) { return thread == turn.holder.load(std::memory_order_relaxed); }
inline uint64_t now_step() { return turn.steps.load(std::memory_order_relaxed); }
inline uint64_t add_steps(uint64_t count) {
  const uint64_t step = now_step() + count;
  turn.steps.store(step, std::memory_order_relaxed);
  return step;
}

// Calls from the harness show that the workload is getting on, even if the allocator is not instrumented.
void note_call_from(uintptr_t caller);

// Holds the scheduler's lock, if the calling thread has the turn. The functions that take one need it true,
// and it turns false if the schedule is abandoned during them.
class Scheduled {
 public:
  Scheduled();
  ~Scheduled();
  Scheduled(const Scheduled&) = delete;
  Scheduled& operator=(const Scheduled&) = delete;

  explicit operator bool() const { return thread_ != nullptr && turn.is_scheduled; }
  Thread& thread() const { return *thread_; }

  // For what may take long or take locks. The thread keeps its turn.
  template <typename Body>
  void unlocked(const Body& body) {
    release_lock();
    body();
    take_lock();
  }

 private:
  static void take_lock();
  static void release_lock();

  Thread* thread_;
  int saved_errno_ = 0;
};

void begin_schedule(const ScheduleSettings& settings, ScheduleObserver& observer);
// From any thread that does not hold the lock.
void abandon_schedule(const char* reason);
uint64_t steps_taken();  // without those that time jumped over
ScheduleObserver& observer();
ScheduleStatistics& statistics();
ScheduleStatistics final_statistics();
std::span<Thread* const> scheduled_threads();

// Waits until `object` is woken, or until that step. False if the step came first.
bool wait(Scheduled& scheduled, const void* object, const char* name, uint64_t due_step = kNever);
// Wakes up to `count` of those that wait for `object`, and returns how many. From any thread.
int wake(const void* object, int count);
int wake(Scheduled& scheduled, const void* object, int count);
// Ends waits for the allocator's condition variables without a signal, as POSIX allows.
void wake_early(Scheduled& scheduled);
// The thread has nothing to do until another has.
void yield(Scheduled& scheduled);
// Lets a thread that is due run, if there is one.
void pass_turn(Scheduled& scheduled);
bool pass_turn_if_overdue(Scheduled& scheduled);
// Whether anyone would run during a hold until that step.
bool could_another_run(Scheduled& scheduled, uint64_t due_step);
void stand_still(Scheduled& scheduled, uint64_t due_step);
void end_hold_sooner(Thread& held, uint64_t due_step);

// Null if there are too many. The new thread calls enter_new_thread.
Thread* add_thread(Scheduled& scheduled);
void remove_unstarted_thread(Scheduled& scheduled, Thread& thread);
void enter_new_thread(Thread& thread);
void become_bystander(Scheduled& scheduled);
// For a thread without the turn that runs instrumented code. True if it has the turn now.
bool enter_as_guest();
void leave_as_guest();
// The harness has stopped a thread for good, so the case is decided, and a standstill is no deadlock.
void note_case_decided();

// ---- For the watchdog

enum class Standstill { kNone, kAfterCase, kAllBlocked };
Standstill look_for_standstill();
// Lets the allocator's threads go on, although no thread of the harness is left in the schedule.
void run_without_harness();
size_t known_thread_count();
void report_deadlock();

// The holder calls this while it really waits for a bystander, which is no reason to abandon the schedule.
void excuse_real_wait();
uint64_t excused_waits();

}  // namespace heapstress::instrumented
