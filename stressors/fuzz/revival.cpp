// Objects that come back from the finalizer queue, and those that stay in it.
//
// Each iteration lets a batch die, and takes it from the queue a few at a time, with a collection of some
// kind and further deaths in between. What comes back is kept, and gets new weak references, ephemerons,
// finalizers and metadata. A collector must treat those as it would for an object that had never died.

#include <algorithm>

#include "stressors/support.hpp"

namespace heapstress::revival {
namespace {

constexpr Reg kKept = r0, kObject = r1, kChild = r2;
constexpr uint32_t kBatch = 12, kMostKept = 8;

void collect_somehow(Mutator& mutator, Controller& controller) {
  Random& random = controller.random();
  mutator.fail_copies(random.one_in(4) ? random.between(1, 4) : 0);
  if (random.one_in(3)) {
    mutator.collect(Collection::kFull);
  } else if (!random.one_in(3) || !complete_cycle(mutator, controller)) {
    collect_young(mutator);
  }
  mutator.fail_copies(0);
  // Freed memory goes on looking right until it is used again.
  mutator.churn(controller.has(HS_TABLE_HANDLES) ? 16 : 256, random.below(8));
}

// Some die young, and some after a collection or two. Each has a child that only it leads to.
void let_batch_die(Mutator& mutator, Controller& controller, uint32_t count) {
  Random& random = controller.random();
  const auto most_words =
      static_cast<uint32_t>(std::min<uint64_t>(2000, controller.live_share_bytes() / 1024));
  for (uint32_t number = 0; number < count; ++number) {
    mutator.allocate(kObject, 1, random.one_in(4) ? random.skewed(most_words) : 0);
    mutator.allocate(kChild, 1, 1);
    mutator.store(kObject, 0, kChild);
    mutator.add_finalizer(kObject);
    if (controller.has(HS_TABLE_WEAK))
      mutator.set_weak(2 * kMostKept + number, random.one_in(2) ? kObject : kChild);
    mutator.set_root(HS_ROOT_THREAD, number, kObject);
  }
  mutator.drop(kObject);
  mutator.drop(kChild);
  for (uint32_t age = random.below(3); age > 0; --age) collect_young(mutator);
  for (uint32_t number = 0; number < count; ++number) mutator.set_root(HS_ROOT_THREAD, number, kNull);
}

void keep_revived(Mutator& mutator, const Controller& controller, uint32_t number) {
  mutator.store(kKept, number, kObject);
  mutator.load(kChild, kObject, 0);
  if (controller.has(HS_TABLE_WEAK)) {
    mutator.set_weak(2 * number, kObject);
    mutator.set_weak(2 * number + 1, kChild);
  }
  if (mutator.owns(kChild)) {
    mutator.add_finalizer(kChild);
    if (controller.has(HS_TABLE_METASPACE) && number == 0) mutator.define_class(kChild, 600);
  }
  if (controller.has(HS_TABLE_EPHEMERON)) {
    mutator.allocate(kChild, 0, 1);
    mutator.set_ephemeron(number, kObject, kChild);
  }
  mutator.drop(kObject);
  mutator.drop(kChild);
}

void revive_one_by_one(Mutator& mutator, Controller& controller) {
  while (controller.next_iteration()) {
    mutator.allocate(kKept, kMostKept);
    let_batch_die(mutator, controller, kBatch);
    mutator.collect(Collection::kFull);
    for (uint32_t number = 0; number < kMostKept; ++number) {
      const uint32_t most = controller.random().between(1, 2);
      if (mutator.run_finalizers(kObject, most) == most) controller.add("partial_drains");
      if (!mutator.is_null(kObject)) keep_revived(mutator, controller, number);
      if (controller.random().one_in(4)) let_batch_die(mutator, controller, 2);
      collect_somehow(mutator, controller);
    }
    // First with the revived objects alive, and then with them dead again.
    mutator.settle();
    mutator.drop(kKept);
    if (controller.random().one_in(2)) mutator.settle();
  }
}

const Registration kRegistration({
    .name = "revival",
    .summary =
        "the finalizer queue is drained a little at a time, and what it yields lives on like any object",
    .needs = {HS_TABLE_FINALIZER},
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .flags = [](uint64_t, uint64_t) { return std::vector<std::string>{"-XX:MaxTenuringThreshold=1"}; },
    .run = revive_one_by_one,
    .prove = [](Proof& proof) { proof.require("partial_drains"); },
});

}  // namespace
}  // namespace heapstress::revival
