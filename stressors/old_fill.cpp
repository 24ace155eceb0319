// Keeps 10 KB arrays until the thread's share of the heap is full, drops them all, and starts again. The
// arrays outlive the young generation, so only collecting the old one makes room.

#include <algorithm>

#include "stressors/support.hpp"

namespace heapstress {
namespace {

constexpr Reg kArrays = r0, kArray = r1;

// A large object would bypass the young generation, and never be promoted.
uint32_t words_in_array(const Controller& controller) {
  const uint64_t large_bytes = controller.heap().large_object_bytes;
  return std::min({controller.option("array-size"), controller.live_share_bytes() / 4,
                   large_bytes != 0 ? large_bytes / 2 : UINT64_MAX}) /
         8;
}

void fill_old_generation(Mutator& mutator, Controller& controller) {
  const uint32_t words = words_in_array(controller);
  const uint32_t arrays =
      std::max<uint64_t>(1, controller.live_share_bytes() * 9 / 10 / (object_bytes(0, words) + 8));
  while (controller.next_iteration()) {
    mutator.drop(kArrays);
    mutator.allocate(kArrays, arrays);
    for (uint32_t index = 0; index < arrays; ++index) {
      mutator.allocate(kArray, 0, words);
      mutator.store(kArrays, index, kArray);
    }
    mutator.load(kArray, kArrays, 0);
    // In a large young generation, or with a high tenuring threshold, the arrays would die young.
    run_on_first_thread(controller, [&] {
      if (mutator.space(kArray) == HS_SPACE_YOUNG) promote(mutator, kArray);
    });
    controller.add("arrays_kept", arrays);
    controller.add("fills_promoted", mutator.space(kArray) == HS_SPACE_OLD ? 1 : 0);
  }
}

void prove_old_fill(Proof& proof) {
  if (proof.has("generational") && proof.has(HS_TABLE_PLACEMENT)) proof.require("fills_promoted");
  proof.require_that(proof.count("full") + proof.count("marking_cycles") > 0,
                     "the old generation was never collected");
}

const Registration kOldFill({
    .name = "old-fill",
    .summary = "10 KB arrays kept until they fill the old generation, then dropped together",
    .options = {{"array-size", 10 * kKiB, "payload bytes in an array", 8, 256 * kKiB}},
    .flags =
        [](uint64_t heap_bytes, uint64_t) {
          return std::vector<std::string>{young_flag(heap_bytes, 16), "-XX:MaxTenuringThreshold=1"};
        },
    .trigger = {{"fill_old_generation"}},
    .run =
        [](Mutator& mutator, Controller& controller) {
          mutator.in_frame("fill_old_generation", [&] { fill_old_generation(mutator, controller); });
        },
    .prove = prove_old_fill,
});

}  // namespace
}  // namespace heapstress
