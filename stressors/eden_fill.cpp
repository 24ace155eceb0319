// Short-lived objects, from the smallest up to 10 KB arrays. The latest few are kept, so that every
// collection has something to copy.

#include "stressors/support.hpp"

namespace heapstress {
namespace {

constexpr Reg kRecent = r0, kFresh = r1;
constexpr uint32_t kRecentSlots = 32;

uint64_t allocate_short_lived(Mutator& mutator, Random& random, uint32_t largest_words) {
  const uint32_t words = random.one_in(8) ? random.skewed(largest_words) : random.below(8);
  const uint32_t slots = random.one_in(4) ? words : std::min(words, random.below(3));
  mutator.allocate(kFresh, slots, words - slots);
  if (random.one_in(4)) mutator.store(kRecent, random.below(kRecentSlots), kFresh);
  return object_bytes(slots, words - slots);
}

void fill_eden(Mutator& mutator, Controller& controller) {
  constexpr uint64_t kBytesInIteration = 256 * kKiB;
  const uint32_t largest_words = controller.option("largest") / 8;
  mutator.allocate(kRecent, kRecentSlots);
  while (controller.next_iteration()) {
    mutator.in_frame("allocate_short_lived", [&] {
      for (uint64_t bytes = 0; bytes < kBytesInIteration;) {
        bytes += allocate_short_lived(mutator, controller.random(), largest_words);
      }
    });
  }
}

const std::vector<std::string> kEdenFullCauses = {"G1 Evacuation Pause", "G1 Preventive Collection",
                                                  "Allocation Failure"};

const Registration kEdenFill({
    .name = "eden-fill",
    .summary = "short-lived objects, from the smallest up to 10 KB arrays",
    .options = {{"largest", 10 * kKiB, "bytes in the largest array", 8, 256 * kKiB}},
    .flags = [](uint64_t heap_bytes, uint64_t) { return std::vector{young_flag(heap_bytes, 16)}; },
    .trigger = {{"allocate_short_lived", "fill_eden"}, kEdenFullCauses},
    .run =
        [](Mutator& mutator, Controller& controller) {
          mutator.in_frame("fill_eden", [&] { fill_eden(mutator, controller); });
        },
    .prove = [](Proof& proof) { proof.require_cause(kEdenFullCauses); },
});

}  // namespace
}  // namespace heapstress
