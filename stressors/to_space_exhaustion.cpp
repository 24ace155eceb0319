// Keeps everything until the heap is exhausted, so that copying runs out of room in mid-pause, then drops it
// all. Objects share a common neighbour and some have an identity hash, since a failed copy can double the
// one and lose the other.

#include <fmt/format.h>

#include "stressors/support.hpp"

namespace heapstress {
namespace {

constexpr Reg kChain = r0, kLink = r1, kShared = r2;
constexpr uint32_t kLargestLinkWords = 512, kCopiesForEachForcedFailure = 100;

// Stops early if the heap is exhausted.
void retain(Mutator& mutator, Controller& controller, uint64_t wanted_bytes) {
  Random& random = controller.random();
  const bool hashes = controller.has(HS_TABLE_HASH);
  for (uint64_t bytes = 0; bytes < wanted_bytes;) {
    const uint32_t words = random.skewed(kLargestLinkWords);
    if (!mutator.try_allocate(kLink, 2, words)) return;
    bytes += object_bytes(2, words);
    mutator.store(kLink, 0, kChain);
    mutator.store(kLink, 1, kShared);
    if (hashes && random.one_in(16)) mutator.identity_hash(kLink);
    if (random.one_in(64)) mutator.move(kShared, kLink);
    mutator.move(kChain, kLink);
  }
}

// A collector that sees the old generation filling runs a full collection in good time, and no copy fails.
// So half fill it, and then let quiet pauses teach the collector that nothing survives.
void lull_collector(Mutator& mutator, Controller& controller) {
  constexpr int kQuietPauses = 16;
  retain(mutator, controller, controller.heap().max_heap_bytes / 4 / controller.thread_count());
  controller.barrier();
  if (controller.thread_index() == 0) {
    mutator.collect(Collection::kFull);
    for (int pause = 0; pause < kQuietPauses; ++pause) mutator.collect(Collection::kYoung);
  }
  controller.barrier();
}

// Nothing has been dropped since the first failure, so what is alive now was alive then, or fitted since.
void check_heap_was_full(Mutator& mutator, Controller& controller) {
  mutator.check();
  const uint64_t needed_bytes = controller.live_bytes() + object_bytes(2, kLargestLinkWords);
  if (needed_bytes <= controller.heap().max_live_bytes && !controller.has("conservative")) {
    // If this fails too, the finding is an operation's, and so it shrinks.
    mutator.allocate(kLink, 2, kLargestLinkWords);
    controller.fail(
        "false-exhaustion",
        fmt::format("Allocation failed with {} alive. The collector promises room for {}.",
                    format_bytes(controller.live_bytes()), format_bytes(controller.heap().max_live_bytes)));
  }
}

void exhaust_to_space(Mutator& mutator, Controller& controller) {
  while (controller.next_iteration()) {
    if (controller.has("generational") && controller.iteration() % 2 == 0)
      lull_collector(mutator, controller);
    // Under some flags a collector always turns to a full collection in time.
    if (controller.thread_index() == 0 && controller.iteration() > 0 &&
        controller.situation_count("failed-copy") == 0)
      mutator.fail_copies(kCopiesForEachForcedFailure);
    retain(mutator, controller, UINT64_MAX);
    controller.add("heap_exhaustions");
    controller.barrier();
    if (controller.thread_index() == 0) check_heap_was_full(mutator, controller);
    controller.barrier();
    mutator.drop(kChain);
    mutator.drop(kShared);
    controller.barrier();
  }
}

void prove_to_space_exhaustion(Proof& proof) {
  proof.require("heap_exhaustions");
  if (!proof.has("generational") || !proof.has("moving") || proof.count("forced_collections") > 0) return;
  if (proof.has("events") && proof.is_collector("G1")) return proof.require("event.jdk.EvacuationFailed");
  if (proof.has("events") && proof.is_collector("Parallel"))
    return proof.require("event.jdk.PromotionFailed");
  proof.confirm({"failed-copy"}, "a copy failed");
}

const Registration kToSpaceExhaustion({
    .name = "to-space-exhaustion",
    .summary = "keeps everything until copying fails and memory runs out, then recovers",
    .heap_bytes = 32 * kMiB,
    // No lull makes a JVM's Parallel collector forget how much its promotions have varied.
    .flags =
        [](uint64_t heap_bytes, uint64_t) {
          return std::vector<std::string>{young_flag(heap_bytes, 2), "-XX:PromotedPadding=0"};
        },
    .trigger = {{"exhaust_to_space"}},
    .run =
        [](Mutator& mutator, Controller& controller) {
          mutator.in_frame("exhaust_to_space", [&] { exhaust_to_space(mutator, controller); });
        },
    .prove = prove_to_space_exhaustion,
});

}  // namespace
}  // namespace heapstress
