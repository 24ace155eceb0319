// Large objects, with sizes on both sides of the large threshold and of whole regions. Each is held by one
// slot of an old table, or only by a register. Half are arrays of references, and the only path to young
// objects.

#include "stressors/support.hpp"

namespace heapstress {
namespace {

class LargeObjects {
 public:
  LargeObjects(Mutator& mutator, Controller& controller)
      : mutator_(mutator), controller_(controller), random_(controller.random()) {
    const hs_heap_info& heap = controller.heap();
    threshold_bytes_ = heap.large_object_bytes != 0
                           ? std::min(heap.large_object_bytes, heap.max_heap_bytes / 32)
                           : 512 * kKiB;
    region_bytes_ = heap.region_bytes != 0 ? heap.region_bytes : kMiB;
    largest_bytes_ =
        std::min(std::max(region_bytes_ * 21 / 10, threshold_bytes_ + 16), heap.max_live_bytes / 4);
    // Rounding to regions, and the gaps between objects that never move, get as much room again.
    const uint64_t places = std::max<uint64_t>(2, heap.max_live_bytes / (2 * largest_bytes_));
    const uint64_t holders = std::min<uint64_t>(controller.thread_count(), places / 2);
    table_slots_ = controller.thread_index() < holders ? places / holders - 1 : 0;
    mutator_.allocate(kTable, table_slots_);
  }

  void run_iteration() {
    constexpr uint32_t kObjectsInIteration = 4;
    for (uint32_t count = 0; count < kObjectsInIteration; ++count) {
      mutator_.churn(random_.between(64, 512), 125);
      if (table_slots_ == 0) continue;
      mutator_.load(kLarge, kTable, random_.below(table_slots_));
      attach_young_objects();
      mutator_.in_frame("allocate_large", [&] { allocate_large(); });
      attach_young_objects();
      if (!random_.one_in(4)) mutator_.store(kTable, random_.below(table_slots_), kLarge);
    }
  }

 private:
  static constexpr Reg kTable = r0, kLarge = r1, kYoung = r2;

  uint64_t pick_bytes() {
    const uint64_t edges[] = {threshold_bytes_, region_bytes_, 2 * region_bytes_};
    const uint64_t bytes = random_.one_in(2) ? edges[random_.below(3)] + 8 * random_.below(5) - 16
                                             : threshold_bytes_ + 8 * random_.below(largest_bytes_ / 8);
    return std::min(bytes, largest_bytes_);
  }

  void allocate_large() {
    const uint32_t words = (pick_bytes() - object_bytes(0, 0)) / 8;
    const uint32_t slots = random_.one_in(2) ? words : 0;
    mutator_.drop(kLarge);
    mutator_.allocate(kLarge, slots, words - slots);
    controller_.add("large_objects");
    controller_.add("large_objects_in_own_space", mutator_.space(kLarge) == HS_SPACE_LARGE ? 1 : 0);
  }

  void attach_young_objects() {
    const uint32_t slots = mutator_.slot_count(kLarge);
    for (const uint32_t slot : {0U, slots - 1, random_.below(slots)}) {
      if (slots == 0 || random_.one_in(3)) continue;
      mutator_.allocate(kYoung, 0, 2);
      mutator_.store(kLarge, slot, kYoung);
    }
    mutator_.drop(kYoung);
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  uint64_t threshold_bytes_, region_bytes_, largest_bytes_;
  uint32_t
      table_slots_;  // zero on threads for which there is no room; they only keep young collections going
};

void churn_large_objects(Mutator& mutator, Controller& controller) {
  LargeObjects objects(mutator, controller);
  while (controller.next_iteration()) objects.run_iteration();
}

void prove_humongous(Proof& proof) {
  proof.require("large_objects");
  proof.require("collections");
  if (proof.is_collector("G1") && proof.has(HS_TABLE_PLACEMENT)) {
    proof.require("large_objects_in_own_space");
    proof.hope_for("cause.G1 Humongous Allocation");
  }
}

const Registration kHumongous({
    .name = "humongous",
    .summary = "objects around the large threshold and up to two regions, some the only path to young ones",
    .heap_bytes = 96 * kMiB,
    .flags =
        [](uint64_t heap_bytes, uint64_t) {
          return std::vector<std::string>{young_flag(heap_bytes, 8), "-XX:InitiatingHeapOccupancyPercent=30",
                                          "-XX:-G1UseAdaptiveIHOP"};
        },
    .trigger = {{"churn_large_objects"}},
    .run =
        [](Mutator& mutator, Controller& controller) {
          mutator.in_frame("churn_large_objects", [&] { churn_large_objects(mutator, controller); });
        },
    .prove = prove_humongous,
});

}  // namespace
}  // namespace heapstress
