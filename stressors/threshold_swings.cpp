// Swings the live data between two bounds, across the occupancy at which marking starts. Nothing here asks
// for a collection: the collector's own policy must notice each rise, and give back each fall.
#include "stressors/support.hpp"

namespace heapstress::threshold_swings {
namespace {

constexpr uint32_t kBlockWords = 256;
constexpr uint64_t kBlockBytes = object_bytes(1, kBlockWords);
constexpr Reg kStack = r0, kBlock = r1;

// The live data is a stack of linked blocks.
void resize_stack(Mutator& mutator, uint64_t& blocks, uint64_t wanted_blocks) {
  for (; blocks < wanted_blocks; ++blocks) {
    mutator.allocate(kBlock, 1, kBlockWords);
    mutator.store(kBlock, 0, kStack);
    mutator.move(kStack, kBlock);
    mutator.churn(1, kBlockWords);
  }
  mutator.drop(kBlock);
  for (; blocks > wanted_blocks; --blocks) mutator.load(kStack, kStack, 0);
}

// Makes garbage until the collector has looked at the old generation, or clearly will not.
void dwell_at_peak(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kBlocksBetweenLooks = 64, kMostHeapfuls = 8;
  const auto progress = [&] {
    const CollectionCounts counts = controller.collections();
    return controller.has("concurrent") ? counts.marking_cycles + counts.full : counts.pauses();
  };
  const uint64_t before = progress();
  const uint64_t most_bytes = kMostHeapfuls * controller.heap().max_heap_bytes / controller.thread_count();
  for (uint64_t bytes = 0; bytes < most_bytes && progress() == before;
       bytes += kBlocksBetweenLooks * kBlockBytes) {
    mutator.churn(kBlocksBetweenLooks, kBlockWords);
  }
}

void swing_occupancy(Mutator& mutator, Controller& controller) {
  const auto blocks_at = [&](const char* option) {
    return controller.live_share_bytes() * controller.option(option) / 100 / kBlockBytes;
  };
  uint64_t blocks = 0;
  while (controller.next_iteration()) {
    resize_stack(mutator, blocks, blocks_at("high-percent"));
    controller.barrier();
    dwell_at_peak(mutator, controller);
    controller.barrier();
    resize_stack(mutator, blocks, blocks_at("low-percent"));
    mutator.churn(blocks_at("high-percent"), kBlockWords);
    if (controller.thread_index() == 0) controller.add("swings");
  }
}

void prove(Proof& proof) {
  proof.require("swings");
  proof.require(proof.is_collector("G1") ? "marking_cycles" : "collections");
}

std::vector<std::string> flags(uint64_t heap_bytes, uint64_t seed) {
  return {young_flag(heap_bytes, 16), "-XX:MaxTenuringThreshold=1", "-XX:InitiatingHeapOccupancyPercent=15",
          seed % 2 == 0 ? "-XX:-G1UseAdaptiveIHOP" : "-XX:+G1UseAdaptiveIHOP"};
}

const Registration kRegistration({
    .name = "threshold-swings",
    .summary = "swings the live data across the occupancy that starts marking",
    .options = {{"low-percent", 20, "live data at the bottom of a swing, of what the heap promises to hold",
                 0, 90},
                {"high-percent", 90, "live data at the top of a swing", 10, 90}},
    .flags = flags,
    .run = swing_occupancy,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::threshold_swings
