// Gives a race between a collector's own workers a partner, in pauses so small that there are many.
//
// Neighbouring objects are dealt out to several lists under different kinds of root. The workers that take
// those lists then meet in the same words of mark bitmaps and other side tables, and since nothing else
// refers to such an object, a lost update loses it. Other objects are in every list, so workers race to copy
// them. Old holders have one reference on each card, all into the few newest regions, so workers and
// refinement threads meet in the same remembered sets, where again no entry is redundant.

#include <fmt/format.h>

#include <algorithm>

#include "harness/model/case_spec.hpp"
#include "stressors/support.hpp"

namespace heapstress::probes::worker_races {
namespace {

constexpr Reg kHolders = r0, kHolder = r1, kObject = r2, kChild = r3, kSpread = r4, kFirstList = r5;
constexpr uint32_t kLists = 6, kMostListSlots = 200, kGenerations = 3;
constexpr uint32_t kMostHolders = 48, kCardsInAHolder = 8, kSlotsInACard = 64;
constexpr uint32_t kMostLoneCards = 12, kSlotsBetweenLoneCards = 128 * kSlotsInACard;

void deal_out_neighbours(Mutator& mutator, Random& random, uint32_t most_slots) {
  const uint32_t slots = 1 + most_slots / 8 + random.below(most_slots);
  const uint32_t shared_one_in = 1 << random.below(4);
  for (uint32_t list = 0; list < kLists; ++list) mutator.allocate(kFirstList + list, slots);
  for (uint32_t slot = 0; slot < slots; ++slot) {
    const bool is_shared = random.one_in(shared_one_in);
    for (uint32_t list = 0; list < kLists; ++list) {
      if (list == 0 || !is_shared) {
        mutator.allocate(kChild, 0);
        mutator.allocate(kObject, 1, random.one_in(16) ? random.below(64) : 0);
        mutator.store(kObject, 0, kChild);
      }
      mutator.store(kFirstList + list, slot, kObject);
    }
  }
  const uint32_t generation = random.below(kGenerations);
  for (uint32_t list = 0; list < kLists; ++list) {
    mutator.set_root(list % HS_ROOT_KIND_COUNT, generation * kLists + list, kFirstList + list);
    mutator.drop(kFirstList + list);
  }
}

// With fresh objects, or with each other's, which are old by then.
void refill_cards(Mutator& mutator, Random& random, uint32_t holders, bool moves_old_objects) {
  const auto any_card = [&] {
    mutator.load(kHolder, kHolders, random.below(holders));
    return random.below(kCardsInAHolder) * kSlotsInACard;
  };
  if (!moves_old_objects) mutator.drop(kObject);
  for (uint32_t count = random.between(16, 96); count > 0; --count) {
    if (!moves_old_objects) mutator.allocate(kObject, 0);
    const uint32_t slot = any_card();
    mutator.load(kChild, kHolder, slot);
    mutator.store(kHolder, slot, kObject);
    mutator.move(kObject, kChild);
  }
}

// Each card is written again while it is dirty and about to be refined, and last with a young object. They
// lie far apart, since a pause may find a forgotten card by way of its neighbours.
void rewrite_lone_cards(Mutator& mutator, Random& random) {
  const uint32_t cards = mutator.slot_count(kSpread) / kSlotsBetweenLoneCards;
  for (uint32_t sweep = random.between(1, 3); sweep > 0; --sweep) {
    for (uint32_t card = 0; card < cards; ++card)
      mutator.store(kSpread, card * kSlotsBetweenLoneCards, kHolders);
  }
  for (uint32_t card = 0; card < cards; ++card) {
    mutator.allocate(kObject, 0);
    mutator.store(kSpread, card * kSlotsBetweenLoneCards, kObject);
  }
}

void race_workers(Mutator& mutator, Controller& controller) {
  Random& random = controller.random();
  const uint64_t share_bytes = controller.live_share_bytes();
  const uint32_t holders = std::clamp<uint64_t>(
      share_bytes / 4 / object_bytes(kCardsInAHolder * kSlotsInACard, 0), 1, kMostHolders);
  const uint32_t most_slots = std::clamp<uint64_t>(
      share_bytes / 4 / (kGenerations + 1) / kLists / 2 / object_bytes(1, 4), 1, kMostListSlots);
  mutator.allocate(kHolders, holders);
  for (uint32_t index = 0; index < holders; ++index) {
    mutator.allocate(kHolder, kCardsInAHolder * kSlotsInACard);
    mutator.store(kHolders, index, kHolder);
  }
  const uint32_t lone_cards =
      std::min<uint64_t>(share_bytes / 4 / object_bytes(kSlotsBetweenLoneCards, 0), kMostLoneCards);
  const bool has_cards = controller.has("generational") && random.one_in(2);
  mutator.allocate(kSpread, has_cards ? lone_cards * kSlotsBetweenLoneCards : 0);
  while (controller.next_iteration()) {
    deal_out_neighbours(mutator, random, most_slots);
    refill_cards(mutator, random, holders, false);
    rewrite_lone_cards(mutator, random);
    if (controller.thread_index() == 0) mutator.fail_copies(random.one_in(8) ? random.between(2, 16) : 0);
    if (random.one_in(8)) {
      mutator.collect(Collection::kFull);
    } else {
      collect_young(mutator);
    }
    // The pauses after a cycle are those that rely on remembered sets.
    if (random.one_in(2) && complete_cycle(mutator, controller)) {
      for (uint32_t pause = 0; pause < 2; ++pause) {
        refill_cards(mutator, random, holders, true);
        collect_young(mutator);
      }
    }
    mutator.check();
    controller.add("lists_collected", kLists);
  }
}

std::vector<std::string> flags(uint64_t /*heap_bytes*/, uint64_t seed) {
  Random random(derive_seed(seed, 2 * kMaxThreads + 16));
  const uint32_t workers = random.between(2, 4);
  return {fmt::format("-XX:ParallelGCThreads={}", workers),
          fmt::format("-XX:ConcGCThreads={}", random.between(2, workers)),
          "-XX:G1ConcRefinementThreads=3",
          "-XX:G1ConcRefinementGreenZone=0",
          fmt::format("-XX:G1UpdateBufferSize={}", random.between(1, 8)),
          "-XX:G1HeapRegionSize=64k",
          fmt::format("-XX:MaxTenuringThreshold={}", random.below(2)),
          fmt::format("-XX:G1RSetSparseRegionEntries={}", random.between(1, 4)),
          "-XX:G1HeapWastePercent=0",
          "-XX:G1MixedGCLiveThresholdPercent=70",  // which leaves the holders' regions out
          "-XX:G1MixedGCCountTarget=1"};
}

const Registration kRegistration({
    .name = "worker-races",
    .summary =
        "many small pauses in which a collector's workers meet in its bitmaps, queues and remembered sets",
    .threads = 1,
    .heap_bytes = 16 * kMiB,
    .flags = flags,
    .run = race_workers,
    .prove =
        [](Proof& proof) {
          proof.require("lists_collected");
          proof.require("collections");
        },
});

}  // namespace
}  // namespace heapstress::probes::worker_races
