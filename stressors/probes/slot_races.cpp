// All threads pass fresh objects through one slot, by exchange and compare-and-swap. An access that is not
// atomic loses a write. The thread that puts an object in and the one that takes it out both ask for its
// first hash. Requests for collections and cycles race with the allocations.

#include "stressors/probes/markers.hpp"

namespace heapstress::probes::slot_races {
namespace {

constexpr Reg kShared = r0, kFresh = r1, kPassed = r2, kExpected = r3;
constexpr uint32_t kPassesInIteration = 2000;

void race_on_one_slot(Mutator& mutator, Controller& controller) {
  const bool has_hashes = controller.has(HS_TABLE_HASH);
  if (controller.thread_index() == 0) {
    mutator.allocate_contended(kShared, 1);
    mutator.publish(kShared);
  }
  controller.barrier();
  mutator.acquire(kShared, 0);
  while (controller.next_iteration()) {
    const bool compares = controller.random().one_in(2);
    uint64_t foreign_objects = 0;
    for (uint32_t pass = 0; pass < kPassesInIteration; ++pass) {
      mutator.allocate(kFresh, 0, 8);
      mutator.move(kPassed, kFresh);
      if (compares) {
        mutator.load(kExpected, kShared, 0);
        mutator.compare_exchange(kShared, 0, kExpected, kPassed);
      } else {
        mutator.exchange(kShared, 0, kPassed);
      }
      if (has_hashes) {
        mutator.identity_hash(kPassed);
        mutator.identity_hash(kFresh);
      }
      foreign_objects += mutator.is_null(kPassed) || mutator.owns(kPassed) ? 0 : 1;
    }
    if (controller.random().one_in(4)) mutator.collect(Collection::kCycle);
    controller.add("exchanges", kPassesInIteration);
    if (controller.thread_count() > 1) controller.add("objects_passed_between_threads", foreign_objects);
  }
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
