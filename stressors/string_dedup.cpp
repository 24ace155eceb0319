// A table of strings in equal pairs, replaced slowly enough that they age. Many other pairs have contents
// that differ only in the last word, and must not be shared.

#include <algorithm>

#include "harness/plugin/heap_flags.hpp"
#include "stressors/support.hpp"

namespace heapstress {
namespace {

void age_equal_strings(Mutator& mutator, Controller& controller) {
  constexpr Reg kStrings = r0, kFirst = r1, kSecond = r2;
  constexpr uint32_t kPairBytes = 512, kPairsInIteration = 64, kIterationsForEachAge = 8;
  if (value_of_option(controller.flags(), "UseStringDeduplication") == "false")
    controller.skip("-XX:-UseStringDeduplication turns the capability 'string-dedup' off");
  Random& random = controller.random();
  const uint32_t pairs = std::clamp<uint64_t>(controller.live_share_bytes() / 4 / kPairBytes, 1, 1024);
  const auto make_pair = [&](uint32_t pair) {
    const uint32_t contents = random.below(controller.option("distinct"));
    for (uint32_t slot = 2 * pair; slot < 2 * pair + 2; ++slot) {
      mutator.allocate_string(kFirst, contents);
      mutator.store(kStrings, slot, kFirst);
    }
  };
  mutator.allocate(kStrings, 2 * pairs);
  for (uint32_t pair = 0; pair < pairs; ++pair) make_pair(pair);

  while (controller.next_iteration()) {
    mutator.churn(256, 125);
    // However large the young generation is, the strings must age before they are replaced.
    if (controller.thread_index() == 0 && controller.iteration() % kIterationsForEachAge == 0)
      collect_young(mutator);
    uint64_t shared_pairs = 0;
    for (uint32_t count = 0; count < kPairsInIteration; ++count) {
      const uint32_t pair = random.below(pairs);
      mutator.load(kFirst, kStrings, 2 * pair);
      mutator.load(kSecond, kStrings, 2 * pair + 1);
      if (mutator.share_value(kFirst, kSecond)) ++shared_pairs;
      if (random.one_in(8)) make_pair(pair);
    }
    controller.add("pairs_seen_shared", shared_pairs);
  }
}

const Registration kStringDedup({
    .name = "string-dedup",
    .summary = "equal and nearly equal strings that live long enough to be deduplicated",
    .needs = {"string-dedup"},
    .options = {{"distinct", 2048, "different contents"}},
    .flags =
        [](uint64_t heap_bytes, uint64_t) {
          return std::vector<std::string>{young_flag(heap_bytes, 16), "-XX:+UseStringDeduplication"};
        },
    .run = age_equal_strings,
    .prove = [](Proof& proof) { proof.require("pairs_seen_shared"); },
});

}  // namespace
}  // namespace heapstress
