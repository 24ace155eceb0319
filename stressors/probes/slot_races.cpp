// All threads pass fresh objects through one slot, by exchange and compare-and-swap. An access that is not
// atomic loses a write. The thread that puts an object in and the one that takes it out both ask for its
// first hash. Requests for cycles race with the allocations.
//
// Half of the threads mostly nap. Each time one wakes up it preempts another at some instruction, so the
// races happen on a single or a busy processor too.

#include <thread>

#include "stressors/probes/markers.hpp"

namespace heapstress::probes::slot_races {
namespace {

constexpr Reg kShared = r0, kFresh = r1, kPassed = r2, kExpected = r3;

// Returns whether it took out an object of another thread.
bool pass_object(Mutator& mutator, bool compares) {
  if (compares) {
    mutator.load(kExpected, kShared, 0);
    mutator.compare_exchange(kShared, 0, kExpected, kPassed);
  } else {
    mutator.exchange(kShared, 0, kPassed);
  }
  return !mutator.is_null(kPassed) && !mutator.owns(kPassed);
}

void run_iteration(Mutator& mutator, Controller& controller) {
  Random& random = controller.random();
  const bool has_hashes = controller.has(HS_TABLE_HASH);
  const bool compares = random.one_in(2);
  const bool naps = controller.thread_index() % 2 == 1 && !random.one_in(4);
  const uint32_t objects = naps ? 8 : 500;
  // Between allocations the loop is short, so the access itself fills much of it.
  const uint32_t passes_for_each = random.one_in(3) ? 1 : 16;
  uint64_t foreign_objects = 0;
  for (uint32_t object = 0; object < objects; ++object) {
    if (naps)
      mutator.blocking([&] { std::this_thread::sleep_for(std::chrono::microseconds(1 + random.below(50))); });
    mutator.allocate(kFresh, 0, 32);
    mutator.move(kPassed, kFresh);
    for (uint32_t pass = 0; pass < passes_for_each; ++pass)
      foreign_objects += pass_object(mutator, compares) ? 1 : 0;
    if (has_hashes) {
      mutator.identity_hash(kPassed);
      mutator.identity_hash(kFresh);
    }
  }
  if (random.one_in(16)) mutator.collect(Collection::kCycle);
  controller.add("exchanges", objects * passes_for_each);
  if (controller.thread_count() > 1) controller.add("objects_passed_between_threads", foreign_objects);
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
  proof.require("exchanges");
  if (proof.is_counted("objects_passed_between_threads")) proof.require("objects_passed_between_threads");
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
