// Rings of up to a hundred thousand nodes, with a rare side branch. They overflow a collector that recurses,
// and leave parallel workers almost nothing to steal, which tests termination.
#include <algorithm>

#include "stressors/support.hpp"

namespace heapstress::deep_chains {
namespace {

constexpr uint32_t kRingCount = 2, kBranchOneIn = 500, kBranchLength = 50;
constexpr uint64_t kBytesForEachNode = 48;  // with its share of the branches
constexpr Reg kRings = r0, kFirst = r2, kNode = r3, kBranch = r4, kTwig = r5;

void build_branch(Mutator& mutator) {
  mutator.drop(kBranch);
  for (uint32_t count = 0; count < kBranchLength; ++count) {
    mutator.allocate(kTwig, 1);
    mutator.store(kTwig, 0, kBranch);
    mutator.move(kBranch, kTwig);
  }
}

// `next` is the slot of the link, which differs between rings so that no order of scanning is lucky.
void build_ring(Mutator& mutator, Random& random, Reg ring, uint32_t next, uint64_t length) {
  mutator.drop(ring);
  mutator.allocate(kFirst, 2);
  mutator.move(ring, kFirst);
  for (uint64_t count = 1; count < length; ++count) {
    mutator.allocate(kNode, 2);
    mutator.store(kNode, next, ring);
    mutator.move(ring, kNode);
    if (!random.one_in(kBranchOneIn)) continue;
    build_branch(mutator);
    mutator.store(ring, 1 - next, kBranch);
  }
  mutator.store(kFirst, next, ring);
}

void walk_ring(Mutator& mutator, Controller& controller, Reg ring, uint32_t next, uint64_t length) {
  mutator.move(kNode, ring);
  for (uint64_t count = 0; count < length; ++count) mutator.load(kNode, kNode, next);
  if (!mutator.same(kNode, ring)) controller.fail("broken-ring", "A walk round a ring ended elsewhere.");
  mutator.drop(kNode);
  mutator.drop(kFirst);
}

void collect_rings(Mutator& mutator, Controller& controller) {
  const uint64_t length = std::clamp<uint64_t>(
      controller.live_share_bytes() * 3 / 4 / kRingCount / kBytesForEachNode, 2, controller.option("length"));
  constexpr Collection kKinds[] = {Collection::kYoung, Collection::kCycle, Collection::kYoung,
                                   Collection::kFull};
  while (controller.next_iteration()) {
    const uint32_t index = controller.iteration() % kRingCount;
    build_ring(mutator, controller.random(), kRings + index, index, length);
    const uint64_t pauses = controller.collections().pauses();
    const Collection kind = kKinds[(controller.iteration() + controller.thread_index()) % std::size(kKinds)];
    if (!mutator.collect(kind)) mutator.collect(Collection::kFull);
    if (controller.collections().pauses() > pauses) controller.add("ring_nodes_collected_over", length);
    walk_ring(mutator, controller, kRings + index, index, length);
  }
}

void prove(Proof& proof) { proof.require("ring_nodes_collected_over"); }

const Registration kRegistration({
    .name = "deep-chains",
    .summary = "collects long, barely branching rings",
    .options = {{"length", 100'000, "nodes in a ring, if the heap has room", 2}},
    .threads = 2,
    .heap_bytes = 96 * kMiB,
    .run = collect_rings,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::deep_chains
