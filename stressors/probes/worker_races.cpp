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
constexpr uint32_t kMostHolders = 48, kCardsInAHolder = 8, kSlotsInACard = 64, kManyCards = 20000;
constexpr uint32_t kMostLoneCards = 12, kWordsBetweenLoneCards = 128 * kSlotsInACard - 8;

void deal_out_neighbours(Mutator& mutator, Random& random, uint32_t most_slots, bool has_strings) {
  constexpr uint32_t kSlotsForABulkyOne = 16, kWordsInASlot = 16;
  // A worker that loses the race for a bulky object has memory to give back.
  const bool is_bulky = random.one_in(3);
  const uint32_t slots =
      1 + (most_slots / 8 + random.below(most_slots)) / (is_bulky ? kSlotsForABulkyOne : 1);
  const uint32_t shared_one_in = 1 << random.below(is_bulky ? 2 : 4);
  const auto payload_words = [&] {
    if (is_bulky) return random.below(2 * kSlotsForABulkyOne * kWordsInASlot);
    return random.one_in(16) ? random.below(64) : 0;
  };
  for (uint32_t list = 0; list < kLists; ++list) mutator.allocate(kFirstList + list, slots);
  for (uint32_t slot = 0; slot < slots; ++slot) {
    const bool is_shared = random.one_in(shared_one_in);
    for (uint32_t list = 0; list < kLists; ++list) {
      if (list == 0 || !is_shared) {
        has_strings ? mutator.allocate_string(kChild, slot % 8) : mutator.allocate(kChild, 0);
        mutator.allocate(kObject, 1, payload_words());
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
    if (!moves_old_objects) {
      mutator.allocate(kObject, 0);
      // Only a second reference shows that a card was scanned twice, and its object copied twice.
      if (count % 2 == 0) mutator.set_root(HS_ROOT_THREAD, kGenerations * kLists + count, kObject);
    }
    const uint32_t slot = any_card();
    mutator.load(kChild, kHolder, slot);
    mutator.store(kHolder, slot, kObject);
    mutator.move(kObject, kChild);
  }
}

// Each card is written again while it is dirty and about to be refined, and last with a young object. They
// lie far apart, since a pause may find a forgotten card by way of its neighbours.
void rewrite_lone_cards(Mutator& mutator, Random& random) {
  for (uint32_t sweeps_left = random.between(2, 4); sweeps_left > 0; --sweeps_left) {
    for (uint32_t card = 0; card < mutator.slot_count(kSpread); ++card) {
      mutator.load(kHolder, kSpread, card);
      if (sweeps_left == 1) mutator.allocate(kObject, 0);
      mutator.store(kHolder, 0, sweeps_left == 1 ? kObject : kHolders);
    }
  }
}

// A collector may wake its workers for a phase only when there is enough to do.
void dirty_many_cards(Mutator& mutator) {
  constexpr uint32_t kCardsForAnObject = 256, kStride = 7919;
  mutator.allocate(kFirstList, kManyCards * kSlotsInACard);
  for (uint32_t pause = 0; pause < 3; ++pause) {
    for (uint32_t count = 0; count < kManyCards; ++count) {
      if (count % kCardsForAnObject == 0) mutator.allocate(kObject, 0);
      mutator.store(kFirstList, count * kStride % kManyCards * kSlotsInACard, kObject);
    }
    collect_young(mutator);
  }
  mutator.drop(kFirstList);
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
      std::min<uint64_t>(share_bytes / 4 / object_bytes(1, kWordsBetweenLoneCards), kMostLoneCards);
  const bool has_cards = controller.has("generational") && random.one_in(2);
  mutator.allocate(kSpread, has_cards ? lone_cards : 0);
  for (uint32_t card = 0; card < mutator.slot_count(kSpread); ++card) {
    mutator.allocate(kHolder, 1, kWordsBetweenLoneCards);
    mutator.store(kSpread, card, kHolder);
  }
  if (controller.has("generational") && share_bytes >= object_bytes(kManyCards * kSlotsInACard, 0) * 3 / 2)
    dirty_many_cards(mutator);
  while (controller.next_iteration()) {
    deal_out_neighbours(mutator, random, most_slots, controller.has("string-dedup") && random.one_in(2));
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
  // Now and then there are more workers than a table has shards.
  const uint32_t workers = random.one_in(8) ? random.between(20, 34) : random.between(2, 4);
  return {fmt::format("-XX:ParallelGCThreads={}", workers),
          fmt::format("-XX:ConcGCThreads={}", random.between(2, std::min(workers, 4U))),
          "-XX:G1ConcRefinementThreads=3",
          "-XX:G1ConcRefinementGreenZone=0",
          fmt::format("-XX:G1UpdateBufferSize={}", random.between(1, 8)),
          "-XX:G1HeapRegionSize=64k",
          fmt::format("-XX:MaxTenuringThreshold={}", random.below(2)),
          fmt::format("-XX:G1RSetSparseRegionEntries={}", random.between(1, 4)),
          "-XX:+UseStringDeduplication",
          "-XX:StringDeduplicationAgeThreshold=1",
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
