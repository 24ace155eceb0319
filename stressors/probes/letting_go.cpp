// Each way to hold an object must keep it through every kind of collection, and no longer than it lasts. The
// objects are bulky, so that a leak shows in the heap's size even where there are no weak references.

#include <algorithm>

#include "stressors/probes/root_kinds.hpp"

namespace heapstress::probes::letting_go {
namespace {

constexpr Reg kObject = r0, kChild = r1;
constexpr uint32_t kObjectCount = 32;

// Hashes and finalizers change an object's header, and its path through the collector.
void allocate_held_object(Mutator& mutator, Controller& controller, uint32_t number) {
  Random& random = controller.random();
  const uint32_t large_words = large_array_slots(controller);
  const uint32_t words = random.one_in(2) ? random.below(4) : random.skewed(large_words / 8);
  mutator.allocate(kObject, 1, number == controller.iteration() % 4 ? large_words : words);
  allocate_canary(mutator, kChild);
  mutator.store(kObject, 0, kChild);
  if (random.one_in(2)) mutator.store(kChild, 0, kObject);
  mutator.drop(kChild);
  if (controller.has(HS_TABLE_HASH) && random.one_in(2)) mutator.identity_hash(kObject);
  if (controller.has(HS_TABLE_FINALIZER) && random.one_in(3)) mutator.add_finalizer(kObject);
  if (controller.has(HS_TABLE_WEAK)) mutator.set_weak(NumberedRoots::kFirstFreeReference + number, kObject);
}

void collect_somehow(Mutator& mutator, Controller& controller) {
  Random& random = controller.random();
  mutator.fail_copies(random.one_in(4) ? random.between(1, 4) : 0);
  for (uint32_t count = random.between(1, 4); count > 0; --count) {
    if (random.one_in(4)) {
      mutator.collect(Collection::kFull);
    } else if (!random.one_in(3) || !run_cycle(mutator, controller)) {
      collect_young(mutator);
    }
  }
  mutator.fail_copies(0);
  overwrite_freed_canaries(mutator, controller, 256 * kKiB);
  // A finalizer that was queued early shows only while its object is still held.
  if (controller.has(HS_TABLE_FINALIZER)) mutator.run_finalizers(kNull);
  mutator.check();
}

void hold_and_let_go(Mutator& mutator, Controller& controller) {
  NumberedRoots roots(mutator, controller);
  while (controller.next_iteration()) {
    const RootKind kind = roots.usual()[controller.iteration() % roots.usual().size()];
    std::vector<RootKind> used;
    for (uint32_t number = 0; number < kObjectCount; ++number) {
      allocate_held_object(mutator, controller, number);
      used.push_back(roots.put(kind, number, kObject));
    }
    collect_somehow(mutator, controller);
    for (uint32_t number = 0; number < kObjectCount; ++number) roots.take(used[number], number, kObject);
    mutator.drop(kObject);
    // Some wait in the finalizer queue, or as floating garbage, through further collections.
    if (controller.random().one_in(2)) collect_somehow(mutator, controller);
    if (!controller.has("conservative"))
      controller.add("weak_references_seen_cleared", mutator.check_cleared(Collection::kFull));
    mutator.settle();
    controller.add("holds_ended", kObjectCount);
  }
}

void prove(Proof& proof) {
  proof.require("collections");
  proof.require("holds_ended");
  if (proof.count("weak_references_seen_cleared") + proof.count("finalized") == 0)
    proof.leave_unconfirmed("an object was freed when its root ended",
                            "no weak reference or finalizer said so");
}

const Registration kRegistration({
    .name = "letting-go",
    .summary = "roots, pins, blobs and ephemerons must keep their objects, and only while they last",
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .flags = [](uint64_t, uint64_t) { return std::vector<std::string>{"-XX:MaxTenuringThreshold=2"}; },
    .run = hold_and_let_go,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::letting_go
