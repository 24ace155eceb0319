// All threads pass fresh objects through one slot, by exchange and compare-and-swap. An access that is not
// atomic loses a write. The thread that puts an object in and the one that takes it out both ask for its
// first hash. Requests for cycles race with the allocations.
//
// Such a fault shows only if another thread comes between the halves of an access. So a thread counts how
// often another came between two of its accesses, and does not end a round before that has happened. Half of
// the threads mostly nap. Each time one wakes up it preempts another at some instruction, so the races happen
// on a single or a busy processor too.

#include <thread>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::slot_races {
namespace {

constexpr Reg kShared = r0, kFresh = r1, kPassed = r2, kExpected = r3, kLeft = r4, kLeftBefore = r5;

// Returns whether the slot held something else than this thread had left in it.
bool pass_object(Mutator& mutator, bool compares) {
  mutator.move(kLeftBefore, kLeft);
  mutator.move(kLeft, kPassed);
  if (!compares) {
    mutator.exchange(kShared, 0, kPassed);
  } else {
    mutator.load(kExpected, kShared, 0);
    if (!mutator.compare_exchange(kShared, 0, kExpected, kPassed)) mutator.move(kLeft, kPassed);
  }
  return !mutator.same(kPassed, kLeftBefore);
}

// Returns how often another thread came between two passes.
uint32_t pass_fresh_object(Mutator& mutator, bool compares, uint32_t passes, bool has_hashes) {
  uint32_t interleavings = 0;
  mutator.allocate(kFresh, 0, 32);
  mutator.move(kPassed, kFresh);
  pass_object(mutator, compares);
  for (uint32_t pass = 1; pass < passes; ++pass) interleavings += pass_object(mutator, compares) ? 1 : 0;
  if (has_hashes) {
    mutator.identity_hash(kPassed);
    mutator.identity_hash(kFresh);
  }
  return interleavings;
}

void run_iteration(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kNaps = 8, kObjects = 500, kLongRunPasses = 64, kInterleavingsInRound = 16;
  Random& random = controller.random();
  const bool has_hashes = controller.has(HS_TABLE_HASH);
  const bool compares = random.one_in(2);
  const bool naps = controller.thread_index() % 2 == 1 && !random.one_in(4);
  // Between allocations the loop is short, so the access itself fills much of it.
  const uint32_t passes = random.one_in(3) ? 1 : 16;
  uint64_t interleavings = 0;
  for (uint32_t object = 0; object < (naps ? kNaps : kObjects); ++object) {
    if (naps)
      mutator.blocking([&] { std::this_thread::sleep_for(std::chrono::microseconds(1 + random.below(50))); });
    interleavings += pass_fresh_object(mutator, compares, passes, has_hashes);
  }
  if (random.one_in(16)) mutator.collect(Collection::kCycle);
  if (controller.thread_count() == 1) return;
  // About as long as a scheduler lets one thread run.
  const uint32_t long_runs = controller.has(HS_TABLE_HANDLES) ? 8 : 256;
  for (uint32_t run = 0; !naps && run < long_runs && interleavings < kInterleavingsInRound; ++run)
    interleavings += pass_fresh_object(mutator, compares, kLongRunPasses, has_hashes);
  controller.add("interleaved_accesses", interleavings);
  controller.add(compares ? "interleaved_compare_exchanges" : "interleaved_exchanges", interleavings);
}

void race_on_one_slot(Mutator& mutator, Controller& controller) {
  if (controller.thread_index() == 0) {
    mutator.allocate_contended(kShared, 1);
    mutator.publish(kShared);
  }
  controller.barrier();
  mutator.acquire(kShared, 0);
  while (controller.next_iteration()) run_iteration(mutator, controller);
}

void prove(Proof& proof) {
  constexpr uint64_t kEnoughInterleavings = 1000;
  if (!proof.is_counted("interleaved_accesses"))
    return proof.leave_unconfirmed("two threads met at one slot", "there was only one thread");
  proof.require("interleaved_accesses");
  proof.hope_for("interleaved_exchanges", kEnoughInterleavings);
  proof.hope_for("interleaved_compare_exchanges", kEnoughInterleavings);
}

const Registration kRegistration({
    .name = "slot-races",
    .summary = "all threads exchange fresh objects through one slot, and race to hash them",
    .needs = {HS_TABLE_ATOMIC},
    .heap_bytes = 32 * kMiB,
    .flags = [](uint64_t heap_bytes, uint64_t) { return std::vector{young_flag(heap_bytes, 32)}; },
    .run = race_on_one_slot,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::slot_races
