// Marks wide graphs with a tiny mark stack while they are being rewired. One graph at a time is reachable
// only from an object that awaits finalization, so the stack also overflows while references are processed.
#include <algorithm>
#include <utility>

#include "stressors/support.hpp"

namespace heapstress::mark_stack_overflow {
namespace {

constexpr uint32_t kWidth = 128, kMostLevels = 128, kMoves = 500;
constexpr uint64_t kLevelBytes = kWidth * 64;
constexpr Reg kComb = r0, kDoomed = r1, kLevel = r2, kTooth = r3, kTip = r4, kOtherTooth = r5, kOtherTip = r6;

// A chain of arrays. The link to the next one lies amid teeth that have slots of their own, so grey objects
// pile up whichever end of an array is scanned first.
void build_comb(Mutator& mutator, Reg comb, uint32_t levels) {
  mutator.drop(comb);
  for (uint32_t level = 0; level < levels; ++level) {
    mutator.allocate(kLevel, kWidth);
    for (uint32_t slot = 0; slot < kWidth; ++slot) {
      mutator.allocate(kTooth, 1);
      mutator.allocate(kTip, 0);
      mutator.store(kTooth, 0, kTip);
      mutator.store(kLevel, slot, slot == kWidth / 2 ? comb : kTooth);
    }
    mutator.move(comb, kLevel);
  }
  mutator.drop(kLevel);
}

// Swaps tips between levels, which hides one from a marker that forgets an overflowed tooth.
void rewire_comb(Mutator& mutator, Random& random) {
  mutator.move(kLevel, kComb);
  for (uint32_t move = 0; move < kMoves; ++move) {
    mutator.load(kTooth, kLevel, random.below(kWidth / 2));
    mutator.load(kLevel, kLevel, kWidth / 2);
    if (mutator.is_null(kLevel)) mutator.move(kLevel, kComb);
    mutator.load(kOtherTooth, kLevel, random.below(kWidth / 2));
    mutator.load(kTip, kTooth, 0);
    mutator.load(kOtherTip, kOtherTooth, 0);
    mutator.store(kTooth, 0, kOtherTip);
    mutator.store(kOtherTooth, 0, kTip);
  }
}

void overflow_marking(Mutator& mutator, Controller& controller) {
  const auto levels = std::clamp<uint64_t>(controller.live_share_bytes() / 3 / kLevelBytes, 1, kMostLevels);
  const bool leads = controller.thread_index() == 0;
  if (leads && !mutator.limit_mark_stack(controller.option("entries"))) {
    controller.skip("the allocator cannot limit its mark stack");
  }
  build_comb(mutator, kComb, levels);
  bool wants_doomed_comb = leads && controller.has(HS_TABLE_FINALIZER);
  while (controller.next_iteration()) {
    if (std::exchange(wants_doomed_comb, false)) {
      build_comb(mutator, kDoomed, levels);
      mutator.add_finalizer(kDoomed);
    }
    // Marking takes young objects for roots, so the combs must grow old first.
    if (leads) mutator.collect(Collection::kYoung);
    mutator.drop(kDoomed);
    if (leads) mutator.run_to(0);
    controller.barrier();
    rewire_comb(mutator, controller.random());
    if (!leads) continue;
    mutator.finish_cycle();
    wants_doomed_comb = controller.has(HS_TABLE_FINALIZER) && mutator.run_finalizers(kDoomed) > 0;
    mutator.drop(kDoomed);
    mutator.check();
  }
}

void prove(Proof& proof) {
  proof.require("marking_cycles");
  proof.confirm({"mark-stack-overflow"}, "the mark stack overflowed");
}

std::vector<std::string> flags(uint64_t /*heap_bytes*/, uint64_t /*seed*/) {
  return {"-XX:MaxTenuringThreshold=0"};
}

const Registration kRegistration({
    .name = "mark-stack-overflow",
    .summary = "marks wide and finalizable graphs with a tiny mark stack",
    .needs = {"concurrent", HS_TABLE_FORCE, HS_TABLE_BREAKPOINTS},
    .options = {{"entries", 16, "the mark stack's capacity", 1, 4096}},
    .threads = 2,
    .flags = flags,
    .run = overflow_marking,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::mark_stack_overflow
