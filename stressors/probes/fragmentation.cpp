// Fills the heap, drops nearly all of it, and asks for one object that the plugin has promised room for.
//
// A collector that never moves must join its free space, so for it nothing survives. One that moves must also
// compact, so a few of the fillers stay, evenly spread. In a heap of regions the fillers are large every
// other time, since large objects that never move can block such a heap for good. Every third request comes
// while a concurrent cycle has only just begun.

#include <algorithm>

#include "stressors/probes/markers.hpp"

namespace heapstress::probes::fragmentation {
namespace {

constexpr Reg kFillers = r0, kFiller = r1;
constexpr uint32_t kSmallFillerWords = 1000;

void fill_heap(Mutator& mutator, Controller& controller, uint32_t words) {
  const uint64_t most = controller.heap().max_heap_bytes / controller.thread_count() / object_bytes(0, words);
  mutator.allocate(kFillers, std::min<uint64_t>(most, HS_SHAPE_MAX_COUNT));
  // No thread may fill the heap while another still needs its table.
  controller.barrier();
  for (uint32_t slot = 0; slot < mutator.slot_count(kFillers) && mutator.try_allocate(kFiller, 0, words);
       ++slot)
    mutator.store(kFillers, slot, kFiller);
  mutator.drop(kFiller);
}

// Zero keeps none.
void keep_one_in(Mutator& mutator, uint32_t period) {
  for (uint32_t slot = 0; slot < mutator.slot_count(kFillers); ++slot) {
    if (period == 0 || slot % period != period / 2) mutator.store(kFillers, slot, kNull);
  }
  if (period == 0) mutator.drop(kFillers);
}

void fragment_then_allocate(Mutator& mutator, Controller& controller) {
  const hs_heap_info& heap = controller.heap();
  const bool moves = controller.has("moving");
  const bool may_be_large = moves && heap.region_bytes != 0 && heap.large_object_bytes != 0 &&
                            heap.large_object_bytes <= heap.region_bytes && !controller.has(HS_TABLE_HANDLES);
  // Survivors take at most 2/5 of what was promised, and the request a half.
  const uint32_t period =
      moves ? 1 + heap.max_heap_bytes * 5 / 2 / std::max<uint64_t>(1, heap.max_live_bytes) : 0;
  // Stray pointers keep some fillers of a conservative collector.
  const uint64_t request_bytes = heap.max_live_bytes / (controller.has("conservative") ? 16 : 2);
  while (controller.next_iteration()) {
    const bool is_large = may_be_large && controller.iteration() % 2 == 1;
    fill_heap(mutator, controller, is_large ? heap.large_object_bytes / 8 : kSmallFillerWords);
    controller.barrier();
    // Large fillers are about half a region each.
    keep_one_in(mutator,
                is_large && heap.large_object_bytes <= heap.region_bytes / 2 ? (period + 1) / 2 : period);
    controller.barrier();
    if (controller.thread_index() == 0) {
      const bool holds_cycle = controller.iteration() % 3 == 2 && !mutator.cycle_phases().empty();
      if (controller.iteration() % 3 == 2)
        holds_cycle ? mutator.run_to(0) : mutator.collect(Collection::kCycle);
      mutator.allocate(kFiller, 0, std::min<uint64_t>(request_bytes / 8, HS_SHAPE_MAX_COUNT - 1));
      if (holds_cycle) mutator.finish_cycle();
      mutator.check();
      controller.add("large_requests");
    }
    mutator.drop(kFiller);
    keep_one_in(mutator, 0);
    controller.barrier();
  }
}

const Registration kRegistration({
    .name = "fragmentation",
    .summary = "fills the heap, keeps scattered survivors, and asks for a huge object that must fit",
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .run = fragment_then_allocate,
    .prove = [](Proof& proof) { proof.require("large_requests"); },
});

}  // namespace
}  // namespace heapstress::probes::fragmentation
