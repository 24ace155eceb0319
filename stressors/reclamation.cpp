// Garbage must go. Each iteration drops many unconnected little cycles and watches them through weak
// references, then scatters survivors over the heap and asks for one large object, which must still fit.

#include <algorithm>

#include "stressors/support.hpp"

namespace heapstress {
namespace {

constexpr Reg kWatched = r0, kOne = r1, kOther = r2;

// They are promoted before they are dropped, so that more than a young collection has to find them.
void drop_watched_cycles(Mutator& mutator, Controller& controller) {
  mutator.allocate(kWatched, kReferenceCount);
  for (uint32_t number = 0; number < kReferenceCount; ++number) {
    mutator.allocate(kOne, 1, controller.random().skewed(200));
    mutator.allocate(kOther, 1);
    mutator.store(kOne, 0, kOther);
    mutator.store(kOther, 0, kOne);
    mutator.store(kWatched, number, kOne);
    if (controller.has(HS_TABLE_WEAK)) mutator.set_weak(number, kOne);
    if (controller.has(HS_TABLE_EPHEMERON)) mutator.set_ephemeron(number, kOne, kOther);
    if (controller.has(HS_TABLE_FINALIZER) && number % 8 == 0) mutator.add_finalizer(kOther);
  }
  mutator.drop(kOne);
  mutator.drop(kOther);
  mutator.collect(Collection::kFull);
  // A stray pointer to the table must not keep them all.
  for (uint32_t number = 0; number < kReferenceCount; ++number) mutator.store(kWatched, number, kNull);
}

void scatter_then_allocate_large(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kSurvivors = 128, kGarbageWords = 254;
  const uint64_t share_bytes = controller.live_share_bytes();
  mutator.allocate(kWatched, kSurvivors);
  for (uint32_t slot = 0; slot < kSurvivors; ++slot) {
    mutator.churn(3 * share_bytes / kSurvivors / (8 * kGarbageWords), kGarbageWords);
    mutator.allocate(kOne, 0, 2);
    mutator.store(kWatched, slot, kOne);
  }
  // Only moving the survivors can make that much room.
  const uint64_t large_bytes = controller.has("moving") ? share_bytes / 2 : share_bytes / 64;
  mutator.allocate(kOne, 0, std::min<uint64_t>(large_bytes / 8, HS_SHAPE_MAX_COUNT - 1));
  mutator.drop(kOne);
  controller.add("large_requests");
}

void demand_reclamation(Mutator& mutator, Controller& controller) {
  while (controller.next_iteration()) {
    drop_watched_cycles(mutator, controller);
    if (controller.iteration() % 2 == 1) mutator.check_cleared(Collection::kCycle);
    mutator.settle();
    controller.add("watched_objects_reclaimed", mutator.check_cleared(Collection::kFull));
    scatter_then_allocate_large(mutator, controller);
  }
}

void prove_reclamation(Proof& proof) {
  proof.require("reclamation_checks");
  proof.require("large_requests");
  if (proof.has(HS_TABLE_WEAK)) proof.require("watched_objects_reclaimed");
  if (proof.has(HS_TABLE_FINALIZER)) proof.require("finalized");
}

const Registration kReclamation({
    .name = "reclamation",
    .summary = "dead cycles must go, and a large object must fit among scattered survivors",
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .flags = [](uint64_t, uint64_t) { return std::vector<std::string>{"-XX:MaxTenuringThreshold=0"}; },
    .run = demand_reclamation,
    .prove = prove_reclamation,
});

}  // namespace
}  // namespace heapstress
