// Races stores with a collector thread that cleans cards. One sweep dirties a stretch of cards, which sets
// that thread to work. A second stores a young object into each, and overtakes the thread on the way. The
// cards are full of references, so the thread is slow, and no later store repairs a card that it cleaned
// wrongly. A short nap between the sweeps lets the two meet on a single processor too: waking up preempts the
// scan.

#include <algorithm>
#include <thread>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::card_races {
namespace {

constexpr Reg kArray = r0, kOld = r1, kYoung = r2, kFound = r3;
constexpr uint32_t kUsualCardBytes = 512, kCardSlots = kUsualCardBytes / sizeof(hs_ref), kMostCards = 2048;

void race_with_refinement(Mutator& mutator, Controller& controller) {
  Random& random = controller.random();
  const bool races = can_race(controller);
  const uint32_t cards =
      std::clamp<uint64_t>(controller.live_share_bytes() / 2 / kUsualCardBytes, 1, kMostCards);
  mutator.allocate(kArray, (cards + 1) * kCardSlots);
  allocate_canary(mutator, kOld);
  for (uint32_t slot = 0; slot < mutator.slot_count(kArray); ++slot) mutator.store(kArray, slot, kOld);
  promote(mutator, kOld);

  while (controller.next_iteration()) {
    // The first slot of a card, which a scan has passed for the longest.
    const uint64_t first_word = (mutator.address(kArray).value_or(0) + sizeof(hs_object)) / sizeof(hs_ref);
    const uint32_t offset = kCardSlots - 1 - (first_word + kCardSlots - 1) % kCardSlots;
    const auto sweep = [&](uint32_t first, uint32_t count, bool backwards, Reg value) {
      for (uint32_t step = 0; step < count; ++step)
        mutator.store(kArray, offset + (first + (backwards ? count - 1 - step : step)) * kCardSlots, value);
    };
    allocate_canary(mutator, kYoung);
    for (uint32_t first = 0; first < cards;) {
      const uint32_t count = std::min(cards - first, kMostCards >> random.below(5));
      sweep(first, count, false, kOld);
      if (random.one_in(2))
        std::this_thread::sleep_for(std::chrono::microseconds(1 + random.below(count / 16 + 1)));
      sweep(first, count, random.one_in(2), kYoung);
      first += count;
    }
    mutator.collect(Collection::kYoung);
    for (uint32_t card = 0; card < cards; ++card) {
      mutator.load(kFound, kArray, offset + card * kCardSlots);
      if (!mutator.same(kFound, kYoung)) mutator.check();
    }
    controller.add("cards_stored_twice", cards);
    if (races) controller.add("racing_rounds");
  }
}

void prove(Proof& proof) {
  constexpr uint64_t kEnoughRaces = 100;
  const std::string what = "a store met the cleaning of its card";
  proof.require("cards_stored_twice");
  proof.confirm({"concurrent-refinement"}, what);
  if (proof.is_counted("situation.card-dirtied-during-refinement"))
    confirm_race(proof, "card-dirtied-during-refinement", kEnoughRaces, what);
}

std::vector<std::string> flags(uint64_t /*heap_bytes*/, uint64_t /*seed*/) {
  return {"-XX:MaxTenuringThreshold=0", "-XX:G1ConcRefinementGreenZone=0", "-XX:G1UpdateBufferSize=64"};
}

const Registration kRegistration({
    .name = "card-races",
    .summary = "stores into cards while a collector thread is refining them",
    .needs = {"generational"},
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .flags = flags,
    .run = race_with_refinement,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::card_races
