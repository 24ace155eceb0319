// Objects that end within a few words of a region's end, where the rest has no room for a filler object, and
// objects around half a region, where the large ones begin.
#include "stressors/support.hpp"

namespace heapstress::nearly_full_region {
namespace {

constexpr uint32_t kOverheadWords = object_bytes(0, 0) / sizeof(uint64_t);
// From two words over the boundary. A JVM's objects differ from ours by a few words, and still fall within.
constexpr int kFewestSpareWords = -2, kMostSpareWords = 6;
constexpr uint32_t kHalfRegions[] = {1, 2, 4};
constexpr Reg kObject = r0, kPrevious = r1, kYoung = r2;

// In an array of references the last slot holds a young object, so the region's last card is scanned.
bool allocate_words(Mutator& mutator, Controller& controller, uint32_t words) {
  const uint32_t slots = controller.random().one_in(2) ? words - kOverheadWords : 0;
  mutator.move(kPrevious, kObject);
  if (!mutator.try_allocate(kObject, slots, words - kOverheadWords - slots)) return false;
  if (slots != 0) {
    mutator.allocate(kYoung, 0, 1);
    mutator.store(kObject, slots - 1, kYoung);
    mutator.drop(kYoung);
  }
  return true;
}

void fill_regions(Mutator& mutator, Controller& controller) {
  const uint64_t region_bytes = controller.heap().region_bytes;
  if (region_bytes == 0) controller.skip("the heap has no regions");
  // Each thread keeps two objects of up to three regions.
  if (controller.thread_index() > 0 &&
      (controller.thread_index() + 1) * 6 * region_bytes > controller.heap().max_live_bytes) {
    return;
  }
  while (controller.next_iteration()) {
    for (const uint32_t halves : kHalfRegions) {
      const auto boundary_words = static_cast<int>(region_bytes / sizeof(uint64_t) / 2 * halves);
      for (int spare_words = kFewestSpareWords; spare_words <= kMostSpareWords; ++spare_words) {
        if (!allocate_words(mutator, controller, boundary_words - spare_words)) continue;
        if (halves > 1 && spare_words == 1) controller.add("one_word_short");
        if (halves > 1 && spare_words == 0) controller.add("exact_fits");
        if (spare_words > 1) continue;
        const uint32_t choice = controller.random().below(8);
        mutator.collect(choice == 0  ? Collection::kFull
                        : choice < 3 ? Collection::kCycle
                                     : Collection::kYoung);
      }
    }
  }
}

void prove(Proof& proof) {
  proof.require("one_word_short");
  proof.require("exact_fits");
  proof.require("collections");
}

const Registration kRegistration({
    .name = "nearly-full-region",
    .summary = "allocates objects that leave a region no room for a filler",
    .threads = 2,
    .run = fill_regions,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::nearly_full_region
