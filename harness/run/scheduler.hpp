#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace heapstress {

class Mutator;

// Reasons for every mutator to come to the controller before its next operation.
enum Attention : uint32_t {
  kAttendAlways = 1,      // a mode acts on every operation
  kAttendCheckpoint = 2,  // another thread waits for a checkpoint
  kAttendEnd = 4,         // the case is decided
};

// Decides when mutators run. They wait only between operations, and only inside a blocking region, so a
// waiting thread never holds up a pause. Each call comes from the thread that it names.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Returns once all threads have called it, and it is this one's turn.
  virtual void start(Mutator& mutator, uint32_t thread) = 0;
  // Between two operations, while there is a reason to attend.
  virtual void offer_turn(Mutator& mutator, uint32_t thread) = 0;
  // Lets `next` run, and waits for another turn. Only where threads take turns.
  virtual void hand_over(Mutator& mutator, uint32_t thread, uint32_t next) = 0;
  virtual void barrier(Mutator& mutator, uint32_t thread) = 0;
  // From inside a blocking region: counts the thread as parked during `body`.
  virtual void run_parked(const std::function<void()>& body) = 0;

  // True with all other threads parked, until resume_others. False after sitting out another's checkpoint.
  virtual bool try_park_others(Mutator& mutator) = 0;
  virtual void resume_others() = 0;

  // True at once for the last thread to finish, which then calls dismiss. The others wait for that.
  virtual bool finish(Mutator& mutator, uint32_t thread) = 0;
  virtual void dismiss() = 0;
};

// Threads run at once, as the system schedules them.
std::unique_ptr<Scheduler> make_free_scheduler(uint32_t threads, std::atomic<uint32_t>& attention);
// One thread runs at a time, and the seed decides which and for how long.
std::unique_ptr<Scheduler> make_seeded_scheduler(uint32_t threads, uint64_t seed);

}  // namespace heapstress
