// Old holders of all sizes get one young canary each, by every kind of write, in a slot at the edge of the
// holder, a card or a work chunk. Collections follow with no store in between. Writes are sparse, since any
// other write to a card would make up for the one that a barrier missed.
//
// Canaries stay, and grow old. Holders are replaced now and then, so that old regions are evacuated too.

#include <fmt/format.h>

#include <algorithm>

#include "harness/model/case_spec.hpp"
#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::card_edges {
namespace {

constexpr Reg kHolders = r0, kHolder = r1, kCanary = r2, kWitnesses = r3, kSource = r4;
constexpr uint32_t kHolderCount = kReferenceCount, kRoundsInGeneration = 8;

class CardEdges {
 public:
  CardEdges(Mutator& mutator, Controller& controller)
      : mutator_(mutator),
        controller_(controller),
        random_(controller.random()),
        writes_(offered_writes(controller)) {
    mutator_.allocate(kHolders, kHolderCount);
  }

  void run_round() {
    if (controller_.iteration() % kRoundsInGeneration == 0) renew_holders();
    if (controller_.iteration() % 3 == 2) run_cycle(mutator_, controller_);
    attach_canaries();
    for (uint32_t count = random_.between(1, 3); count > 0; --count) mutator_.collect(Collection::kYoung);
    if (random_.one_in(4)) share_one_target();
    overwrite_freed_canaries(mutator_, controller_, 128 * kKiB);
    mutator_.check();
  }

 private:
  // One is large, one lies at the large threshold, some more span many cards, and the rest straddle
  // at most a few.
  uint32_t slots_of_holder(uint32_t index) {
    const uint32_t large_slots = large_array_slots(controller_);
    const uint64_t most_slots =
        std::min<uint64_t>(3 * large_slots, controller_.live_share_bytes() / 6 / sizeof(hs_ref));
    if (index == 0) return random_.between(large_slots, std::max<uint64_t>(large_slots, most_slots));
    if (index == 1) return std::max(large_slots, 64U) - 32 + random_.below(64);
    if (index < 16) return 1 + random_.below(large_slots / 8 + 1);
    return 1 + random_.skewed(std::min(200U, large_slots / 128));
  }

  void renew_holders() {
    for (uint32_t index = 0; index < kHolderCount; ++index) {
      if (controller_.iteration() > 0 && !random_.one_in(3)) continue;
      mutator_.store(kHolders, index, kNull);
      const uint32_t slots = slots_of_holder(index);
      mutator_.allocate(kHolder, slots, random_.skewed(std::min(100U, large_array_slots(controller_) / 128)));
      mutator_.store(kHolders, index, kHolder);
    }
    if (random_.one_in(3)) {
      mutator_.collect(Collection::kFull);
    } else {
      promote(mutator_, kHolder);
    }
  }

  // An end of the holder, either side of an address that is a multiple of a power of two, or any slot.
  uint32_t edge_slot() {
    const uint32_t slots = mutator_.slot_count(kHolder);
    if (random_.one_in(3)) return random_.one_in(2) ? 0 : slots - 1;
    const uint32_t slot = random_.below(slots);
    if (random_.one_in(3)) return slot;
    const uint64_t first_address = mutator_.address(kHolder).value_or(0) + sizeof(hs_object);
    const uint64_t past_edge = (first_address / sizeof(hs_ref) + slot) % (16U << random_.skewed(13));
    return slot - std::min<uint64_t>(slot, past_edge + random_.below(2));
  }

  // A second path makes a moving collector that misses the slot leave two copies. A weak reference shows the
  // loss in any collector. With neither, the slot's reference is all that a collector can have gone by.
  void attach_canaries() {
    const bool has_second_path = random_.one_in(3);
    const bool is_watched = controller_.has(HS_TABLE_WEAK) && random_.one_in(2);
    const uint32_t sparseness = 1U << random_.below(4);
    uint64_t attached = 0;
    mutator_.allocate(kWitnesses, kHolderCount);
    for (uint32_t index = 0; index < kHolderCount; ++index) {
      if (index >= 16 && !random_.one_in(sparseness)) continue;
      mutator_.load(kHolder, kHolders, index);
      allocate_canary(mutator_, kCanary);
      if (has_second_path) mutator_.store(kWitnesses, index, kCanary);
      if (is_watched) mutator_.set_weak(index, kCanary);
      attached +=
          mutator_.space(kHolder) != HS_SPACE_YOUNG && mutator_.space(kCanary) == HS_SPACE_YOUNG ? 1 : 0;
      attach(index, edge_slot());
    }
    mutator_.drop(kCanary);
    controller_.add("writes_to_old_holders", attached);
  }

  void attach(uint32_t index, uint32_t slot) {
    const Write how = any_of(writes_, random_);
    if (how != Write::kCopy) return write_slot(mutator_, how, kHolder, slot, kCanary);
    if (random_.one_in(index < 2 ? 3 : 8)) return attach_to_clone(index, slot);
    // The canary is often first or last in the range.
    const uint32_t slots_after = mutator_.slot_count(kHolder) - 1 - slot;
    const uint32_t before = random_.one_in(3) ? 0 : random_.skewed(std::min(slot, 2000U));
    const uint32_t after = random_.one_in(3) ? 0 : random_.skewed(std::min(slots_after, 2000U));
    if (random_.one_in(3)) return attach_by_sliding(slot, before, after);
    mutator_.allocate(kSource, before + 1 + after);
    mutator_.store(kSource, before, kCanary);
    mutator_.copy_slots(kSource, 0, kHolder, slot - before, before + 1 + after);
    mutator_.drop(kSource);
  }

  // A copy within the holder, which may overlap itself in either direction.
  void attach_by_sliding(uint32_t slot, uint32_t before, uint32_t after) {
    const uint32_t count = before + 1 + after, first = slot - before;
    const uint32_t from = random_.one_in(2)
                              ? first - random_.skewed(first)
                              : first + random_.skewed(mutator_.slot_count(kHolder) - count - first);
    mutator_.store(kHolder, from + before, kCanary);
    mutator_.copy_slots(kHolder, from, kHolder, first, count);
  }

  void attach_to_clone(uint32_t index, uint32_t slot) {
    mutator_.store(kHolder, slot, kCanary);
    mutator_.clone(kSource, kHolder);
    mutator_.store(kHolder, slot, kNull);
    mutator_.store(kHolders, index, kSource);
    mutator_.drop(kSource);
  }

  // Many cards come to refer to one object, which is often large, and then all but one cease to.
  void share_one_target() {
    std::vector<std::pair<uint32_t, uint32_t>> places(1 + random_.skewed(200));
    mutator_.allocate(kCanary, 0, random_.one_in(2) ? large_array_slots(controller_) : 2);
    for (auto& [index, slot] : places) {
      index = random_.skewed(kHolderCount - 1);
      mutator_.load(kHolder, kHolders, index);
      slot = edge_slot();
      mutator_.store(kHolder, slot, kCanary);
    }
    mutator_.drop(kCanary);
    std::swap(places.back(), places[random_.below(places.size())]);
    for (size_t count = 0; count < places.size(); ++count) {
      if (count == 0 || count + 1 == places.size()) mutator_.collect(Collection::kYoung);
      mutator_.load(kHolder, kHolders, places[count].first);
      if (count + 1 == places.size()) mutator_.load(kCanary, kHolder, places[count].second);
      mutator_.store(kHolder, places[count].second, kNull);
    }
    mutator_.drop(kCanary);
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  const std::vector<Write> writes_;
};

void probe_card_edges(Mutator& mutator, Controller& controller) {
  CardEdges probe(mutator, controller);
  while (controller.next_iteration()) probe.run_round();
}

void prove(Proof& proof) {
  proof.require("collections");
  if (proof.count("writes_to_old_holders") > 0) return;
  proof.leave_unconfirmed("an old object referred to a young one",
                          "the collector's 'placement' never said so");
}

// Refinement is eager and remembered sets are small, so that cards take every path that there is.
std::vector<std::string> flags(uint64_t heap_bytes, uint64_t seed) {
  Random swarm(derive_seed(seed, 2 * kMaxThreads));
  return {young_flag(heap_bytes, 8),
          fmt::format("-XX:MaxTenuringThreshold={}", swarm.between(1, 3)),
          fmt::format("-XX:G1UpdateBufferSize={}", swarm.between(2, 16)),
          fmt::format("-XX:G1RSetSparseRegionEntries={}", swarm.between(1, 3)),
          fmt::format("-XX:G1RSetRegionEntries={}", swarm.between(1, 2)),
          "-XX:G1ConcRefinementGreenZone=0",
          "-XX:G1HeapWastePercent=0",
          "-XX:G1MixedGCLiveThresholdPercent=100"};
}

const Registration kRegistration({
    .name = "card-edges",
    .summary =
        "lone references from old holders to young objects, by every kind of write, at the edges of cards",
    .needs = {"generational"},
    .threads = 1,
    .heap_bytes = 48 * kMiB,
    .flags = flags,
    .run = probe_card_edges,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::card_edges
