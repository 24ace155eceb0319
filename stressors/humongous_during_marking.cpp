// Drops huge objects while a cycle may still have them queued for marking, and then asks for the young pause
// that can reclaim them early. A marker that goes on to scan one reads freed memory.
#include "stressors/support.hpp"

namespace heapstress::humongous_during_marking {
namespace {

// An object has up to 2.1 regions, so it takes up to three.
constexpr uint32_t kRegionsForEach = 3, kMostObjects = 8;
constexpr Reg kTable = r0, kHuge = r1, kSmall = r2;

uint64_t unit_bytes(const hs_heap_info& heap) { return heap.region_bytes != 0 ? heap.region_bytes : kMiB; }

// A third are arrays of references, whose last slot is all that holds a small object.
void refill_table(Mutator& mutator, Controller& controller) {
  Random& random = controller.random();
  for (uint32_t index = 0; index < mutator.slot_count(kTable); ++index) {
    mutator.load(kHuge, kTable, index);
    if (!mutator.is_null(kHuge)) continue;
    const uint32_t words = unit_bytes(controller.heap()) / sizeof(uint64_t) * random.between(60, 210) / 100;
    const uint32_t slots = random.one_in(3) ? words : 0;
    if (mutator.try_allocate(kHuge, slots, words - slots) && slots != 0) {
      mutator.allocate(kSmall, 0, 2);
      mutator.store(kHuge, slots - 1, kSmall);
    }
    mutator.store(kTable, index, kHuge);
  }
  mutator.drop(kHuge);
}

uint64_t drop_most(Mutator& mutator, Controller& controller) {
  uint64_t dropped = 0;
  for (uint32_t index = 0; index < mutator.slot_count(kTable); ++index) {
    if (index > 0 && controller.random().one_in(4)) continue;
    mutator.load(kHuge, kTable, index);
    if (mutator.is_null(kHuge)) continue;
    // The small object outlives its holder, so marking must have found it through the snapshot.
    if (mutator.slot_count(kHuge) != 0) mutator.load(kSmall, kHuge, mutator.slot_count(kHuge) - 1);
    mutator.store(kTable, index, kNull);
    ++dropped;
  }
  mutator.drop(kHuge);
  return dropped;
}

void start_cycle(Mutator& mutator, Controller& controller) {
  const auto phases = static_cast<uint32_t>(mutator.cycle_phases().size());
  // A cycle that is held is sure to be running, and a free one races with the drops.
  if (phases != 0 && controller.iteration() % 2 == 0) {
    mutator.run_to(controller.iteration() / 2 % phases);
  } else {
    mutator.collect(Collection::kCycle);
  }
}

void drop_while_marking(Mutator& mutator, Controller& controller) {
  const uint64_t room = controller.heap().max_live_bytes / (kRegionsForEach * unit_bytes(controller.heap()));
  const uint32_t threads = controller.thread_count();
  const bool leads = controller.thread_index() == 0;
  mutator.allocate(
      kTable, std::min<uint64_t>((room + threads - 1 - controller.thread_index()) / threads, kMostObjects));
  while (controller.next_iteration()) {
    refill_table(mutator, controller);
    controller.barrier();
    const CollectionCounts before = controller.collections();
    controller.barrier();
    if (leads) start_cycle(mutator, controller);
    controller.barrier();
    const uint64_t dropped = drop_most(mutator, controller);
    const CollectionCounts after = controller.collections();
    if (after.marking_cycles == before.marking_cycles && after.full == before.full) {
      controller.add("dropped_during_marking", dropped);
    }
    mutator.collect(Collection::kYoung);
    controller.barrier();
    if (leads && controller.has(HS_TABLE_BREAKPOINTS)) mutator.finish_cycle();
  }
}

void prove(Proof& proof) {
  proof.require("dropped_during_marking");
  proof.confirm({"pause-during-marking"}, "a pause fell within marking");
}

const Registration kRegistration({
    .name = "humongous-during-marking",
    .summary = "drops huge objects while a concurrent cycle may have them queued",
    .needs = {"concurrent"},
    .run = drop_while_marking,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::humongous_during_marking
