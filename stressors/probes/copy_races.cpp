// Makes a collector's workers meet at the same objects. Several arrays list them in one order, and a worker
// that follows another has nothing to copy, so it soon catches up. Bulky objects keep a worker in mid-copy
// for longer. In some rounds copies fail, so that a failure races with a success.

#include <algorithm>

#include "harness/plugin/heap_flags.hpp"
#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::copy_races {
namespace {

constexpr Reg kTarget = r0, kLeaf = r1, kFirstList = r2;
constexpr uint32_t kListCount = 8, kMostTargets = 500, kMostWords = 512;

void list_fresh_targets(Mutator& mutator, Controller& controller, uint32_t targets) {
  Random& random = controller.random();
  const uint32_t most_words = random.one_in(2) ? kMostWords : 8;
  for (uint32_t list = 0; list < kListCount; ++list) mutator.allocate(kFirstList + list, targets);
  for (uint32_t index = 0; index < targets; ++index) {
    mutator.allocate(kTarget, 1, random.below(most_words));
    mutator.allocate(kLeaf, 0);
    mutator.store(kTarget, 0, kLeaf);
    for (uint32_t list = 0; list < kListCount; ++list) mutator.store(kFirstList + list, index, kTarget);
  }
  // Roots of different kinds are likely to go to different workers.
  for (uint32_t list = 0; list < kListCount; ++list) {
    mutator.set_root(list % HS_ROOT_KIND_COUNT, 0, kFirstList + list);
    mutator.drop(kFirstList + list);
  }
}

void race_copies(Mutator& mutator, Controller& controller) {
  Random& random = controller.random();
  const uint32_t targets =
      std::clamp<uint64_t>(controller.live_share_bytes() / 3 / object_bytes(1, kMostWords), 1, kMostTargets);
  const bool races = can_race(controller) && value_of_option(controller.flags(), "ParallelGCThreads") != "1";
  while (controller.next_iteration()) {
    list_fresh_targets(mutator, controller, targets);
    mutator.fail_copies(controller.iteration() % 4 == 3 ? random.between(2, 8) : 0);
    if (random.one_in(8)) {
      mutator.collect(Collection::kFull);
    } else {
      collect_young(mutator);
    }
    mutator.check();
    controller.add("shared_objects_collected", targets);
    if (races) controller.add("racing_rounds");
  }
}

void prove(Proof& proof) {
  constexpr uint64_t kEnoughRaces = 300;
  proof.require("collections");
  confirm_race(proof, "lost-copy-race", kEnoughRaces, "two workers copied one object at the same time");
}

const Registration kRegistration({
    .name = "copy-races",
    .summary = "makes a collector's workers reach the same objects at the same time",
    .needs = {"moving"},
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .flags = [](uint64_t, uint64_t) { return std::vector<std::string>{"-XX:ParallelGCThreads=4"}; },
    .run = race_copies,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::copy_races
