#include "harness/run/scheduler.hpp"

#include <thread>

#include "tests/unit/catch.hpp"
#include "tests/unit/harness/fake_heap.hpp"

namespace heapstress {
namespace {

constexpr uint32_t kThreadsInRun = 4;

// Runs `body` on each thread, between the start and the end of a run. Returns how many were the last to
// finish.
uint32_t run_threads(Scheduler& scheduler, const std::function<void(Mutator&, uint32_t thread)>& body) {
  FakeHeap heap(kThreadsInRun);
  std::atomic<uint32_t> last_to_finish = 0;
  std::vector<std::thread> threads(kThreadsInRun);
  for (uint32_t index = 0; index < kThreadsInRun; ++index) {
    threads[index] = std::thread([&, index] {
      Mutator& mutator = heap.mutator(index);
      scheduler.start(mutator, index);
      body(mutator, index);
      if (!scheduler.finish(mutator, index)) return;
      ++last_to_finish;
      scheduler.dismiss();
    });
  }
  for (std::thread& thread : threads) thread.join();
  return last_to_finish;
}

std::vector<uint32_t> order_of_turns(uint64_t seed) {
  const auto scheduler = make_seeded_scheduler(kThreadsInRun, seed);
  std::vector<uint32_t> turns;
  run_threads(*scheduler, [&](Mutator& mutator, uint32_t thread) {
    for (int operation = 0; operation < 2000; ++operation) {
      scheduler->offer_turn(mutator, thread);
      turns.push_back(thread);
    }
  });
  return turns;
}

}  // namespace

TEST_CASE("no free-running thread is inside an operation during a checkpoint") {
  std::atomic<uint32_t> attention = 0, in_operation = 0, intrusions = 0;
  const auto scheduler = make_free_scheduler(kThreadsInRun, attention);
  uint32_t checkpoints = 0;  // guarded by the checkpoint itself
  const uint32_t last_to_finish = run_threads(*scheduler, [&](Mutator& mutator, uint32_t thread) {
    for (uint32_t own = 0; own < 10 * (thread + 1);) {
      scheduler->offer_turn(mutator, thread);
      ++in_operation;
      std::this_thread::yield();
      --in_operation;
      if (!scheduler->try_park_others(mutator)) continue;
      intrusions += in_operation;
      ++checkpoints;
      ++own;
      scheduler->resume_others();
    }
  });
  CHECK(intrusions == 0);
  CHECK(checkpoints == 100);
  CHECK(last_to_finish == 1);
}

TEST_CASE("a barrier waits for all threads that have not finished") {
  std::atomic<uint32_t> attention = 0, early = 0;
  const auto scheduler = GENERATE(true, false) ? make_free_scheduler(kThreadsInRun, attention)
                                               : make_seeded_scheduler(kThreadsInRun, 1);
  std::array<std::atomic<uint32_t>, kThreadsInRun> arrivals{};
  run_threads(*scheduler, [&](Mutator& mutator, uint32_t thread) {
    for (uint32_t round = 0; round <= thread; ++round) {
      ++arrivals[round];
      scheduler->barrier(mutator, thread);
      if (arrivals[round] != kThreadsInRun - round) ++early;
    }
  });
  CHECK(early == 0);
}

TEST_CASE("the seed decides the order of turns") {
  const std::vector<uint32_t> turns = order_of_turns(1);
  CHECK((turns == order_of_turns(1)));
  CHECK((turns != order_of_turns(2)));
  CHECK(std::ranges::count(turns, 3) == 2000);
}

}  // namespace heapstress
