// Fills the heap, drops nearly all of it, and asks for one object that the plugin has promised room for.
//
// A collector that never moves must join its free space, so for it nothing survives. One that moves must also
// compact, so a few of the fillers stay, evenly spread. In a heap of regions the fillers are large every
// other time, since large objects that never move can block such a heap for good. Every third request comes
// while a concurrent cycle has only just begun.

#include <algorithm>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::fragmentation {
namespace {

constexpr Reg kFillers = r0, kFiller = r1;
constexpr uint32_t kSmallFillerWords = 1000;

// Returns the number of fillers.
uint32_t fill_heap(Mutator& mutator, Controller& controller, uint32_t words) {
  const uint64_t most = controller.heap().max_heap_bytes / controller.thread_count() / object_bytes(0, words);
  mutator.allocate(kFillers, std::min<uint64_t>(most + 1, HS_SHAPE_MAX_COUNT));
  // No thread may fill the heap while another still needs its table.
  controller.barrier();
  uint32_t count = 0;
  while (count < mutator.slot_count(kFillers) && mutator.try_allocate(kFiller, 0, words))
    mutator.store(kFillers, count++, kFiller);
  mutator.drop(kFiller);
  if (count < mutator.slot_count(kFillers)) controller.add("heap_exhaustions");
  return count;
}

// Each slot is cleared, since a stray pointer may keep the table.
void thin_out(Mutator& mutator, uint32_t fillers, uint64_t survivors) {
  const uint32_t period = survivors == 0 ? 0 : fillers / survivors + 1;
  for (uint32_t slot = 0; slot < fillers; ++slot) {
    if (period == 0 || slot % period != period / 2) mutator.store(kFillers, slot, kNull);
  }
  if (period == 0) mutator.drop(kFillers);
}

// A pin that has ended must leave nothing behind that keeps its object in the way.
void pin_survivors_briefly(Mutator& mutator) {
  for (uint32_t slot = 0; slot < mutator.slot_count(kFillers); ++slot) {
    mutator.load(kFiller, kFillers, slot);
    if (!mutator.is_null(kFiller) && mutator.pin(0, kFiller)) mutator.pin(0, kNull);
  }
  mutator.drop(kFiller);
}

void request_huge_object(Mutator& mutator, Controller& controller) {
  // Stray pointers keep some fillers of a conservative collector.
  const uint64_t bytes = controller.heap().max_live_bytes / (controller.has("conservative") ? 16 : 2);
  const bool starts_cycle = controller.iteration() % 3 == 2;
  const bool holds_cycle = starts_cycle && !mutator.cycle_phases().empty();
  if (starts_cycle) holds_cycle ? mutator.run_to(0) : mutator.collect(Collection::kCycle);
  mutator.allocate(kFiller, 0, std::min<uint64_t>(bytes / 8, HS_SHAPE_MAX_COUNT - 1));
  if (holds_cycle) mutator.finish_cycle();
  mutator.check();
  mutator.drop(kFiller);
  controller.add("large_requests");
}

void fragment_then_allocate(Mutator& mutator, Controller& controller) {
  const hs_heap_info& heap = controller.heap();
  const bool moves = controller.has("moving");
  const bool may_be_large = moves && heap.large_object_bytes != 0 &&
                            heap.large_object_bytes <= heap.region_bytes && !controller.has(HS_TABLE_HANDLES);
  // With the request, this stays within what was promised.
  const uint64_t surviving_bytes = moves ? controller.live_share_bytes() * 2 / 5 : 0;
  while (controller.next_iteration()) {
    const bool is_large = may_be_large && controller.iteration() % 2 == 1;
    const uint32_t words = is_large ? heap.large_object_bytes / 8 : kSmallFillerWords;
    const uint32_t fillers = fill_heap(mutator, controller, words);
    controller.barrier();
    thin_out(mutator, fillers, surviving_bytes / object_bytes(0, words));
    if (controller.has(HS_TABLE_PIN) && controller.iteration() % 4 != 0) pin_survivors_briefly(mutator);
    controller.barrier();
    if (controller.thread_index() == 0) request_huge_object(mutator, controller);
    controller.barrier();
    thin_out(mutator, mutator.slot_count(kFillers), 0);
    controller.barrier();
  }
}

void prove(Proof& proof) {
  proof.require("heap_exhaustions");
  proof.require("large_requests");
}

const Registration kRegistration({
    .name = "fragmentation",
    .summary = "fills the heap, keeps scattered survivors, and asks for a huge object that must fit",
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .run = fragment_then_allocate,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::fragmentation
