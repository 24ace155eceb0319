// Raises and lowers the number of references from every part of the old generation into a few regions, so
// that remembered sets pass through each of their formats, up to "scan the whole region".
#include "stressors/support.hpp"

namespace heapstress::remset_coarsening {
namespace {

constexpr uint32_t kHolderSlots = 2048, kTargetCount = 32;
constexpr uint32_t kSlotsInMiB = kMiB / sizeof(hs_ref);
constexpr uint32_t kReferencesInMiB[] = {1, 4, 16, 256, 16, 2};
constexpr Reg kHolders = r0, kTargets = r1, kHolder = r2, kTarget = r3;

void fill_with_arrays(Mutator& mutator, Reg table, uint32_t slots_in_each) {
  for (uint32_t index = 0; index < mutator.slot_count(table); ++index) {
    mutator.allocate(kTarget, slots_in_each);
    mutator.store(table, index, kTarget);
  }
}

// Points every `stride`th slot of the holders at a target, or clears those slots again.
uint64_t sweep_holders(Mutator& mutator, uint32_t first_slot, uint32_t stride, bool clears) {
  const uint64_t all_slots = uint64_t{mutator.slot_count(kHolders)} * kHolderSlots;
  uint64_t stores = 0;
  for (uint64_t slot = first_slot % all_slots; slot < all_slots; slot += stride) {
    mutator.load(kHolder, kHolders, slot / kHolderSlots);
    if (clears) {
      mutator.load(kTarget, kHolder, slot % kHolderSlots);  // the oracle checks what a load finds
    } else {
      mutator.load(kTarget, kTargets, stores++ % kTargetCount);
    }
    mutator.store(kHolder, slot % kHolderSlots, clears ? kNull : kTarget);
  }
  return stores;
}

// The others grow old, so sets of both generations are filled.
void renew_half_of_targets(Mutator& mutator) {
  for (uint32_t index = 0; index < kTargetCount; index += 2) {
    mutator.allocate(kTarget, 1, 4);
    mutator.store(kTargets, index, kTarget);
  }
}

void swing_reference_counts(Mutator& mutator, Controller& controller) {
  const uint64_t holder_count = controller.live_share_bytes() * 3 / 4 / (kHolderSlots * sizeof(hs_ref));
  mutator.allocate(kHolders, std::max<uint64_t>(holder_count, 1));
  fill_with_arrays(mutator, kHolders, kHolderSlots);
  mutator.allocate(kTargets, kTargetCount);
  fill_with_arrays(mutator, kTargets, 1);
  controller.barrier();
  // A collector may keep no set for an old region that is full of live objects, but it does for a large one.
  if (controller.thread_index() == 0) {
    mutator.collect(Collection::kFull);
    mutator.allocate(kTarget, 1, controller.heap().large_object_bytes / sizeof(uint64_t));
    mutator.publish(kTarget);
  }
  controller.barrier();
  mutator.acquire(kTarget, 0);
  mutator.store(kTargets, 1, kTarget);

  while (controller.next_iteration()) {
    if (controller.thread_index() == 0) mutator.collect(Collection::kCycle);
    for (const uint32_t references : kReferencesInMiB) {
      const uint32_t stride = kSlotsInMiB / references, first_slot = controller.random().below(stride);
      renew_half_of_targets(mutator);
      controller.add("references_from_holders", sweep_holders(mutator, first_slot, stride, false));
      // From here on only the remembered references keep these targets alive.
      renew_half_of_targets(mutator);
      mutator.collect(Collection::kYoung);
      mutator.collect(Collection::kYoung);
      sweep_holders(mutator, first_slot, stride, true);
    }
  }
}

void prove(Proof& proof) {
  proof.require("references_from_holders");
  proof.require("collections", 2 * std::size(kReferencesInMiB));
  proof.confirm({"coarsened-set"}, "a remembered set changed its format");
}

std::vector<std::string> flags(uint64_t /*heap_bytes*/, uint64_t /*seed*/) {
  return {"-XX:G1RSetSparseRegionEntries=2", "-XX:G1RSetRegionEntries=1", "-XX:G1ConcRefinementGreenZone=0"};
}

const Registration kRegistration({
    .name = "remset-coarsening",
    .summary = "swings reference counts between regions across the remembered set's formats",
    .needs = {"generational"},
    .threads = 2,
    .flags = flags,
    .run = swing_reference_counts,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::remset_coarsening
