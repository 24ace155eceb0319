// Leaves work in a collector's logs, buffers and tables, and then frees and reuses the memory that it names.
//
// 1. Old and large holders get young objects in every card, so that their cards are logged, and logged again
//    by each pause. Remembered sets, weak tables and the queue of strings come to name them too.
// 2. The holders die, and one kind of collection frees them. Up to two more may pass over the free memory.
// 3. New holders and raw data take their place. Each holder gets lone young objects, which are lost if a card
//    or a log bit still says that the work is in hand. Data is damaged if a stale entry takes it for a slot.

#include <algorithm>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::pending_work {
namespace {

constexpr Reg kHolders = r0, kHolder = r1, kCanary = r2, kOldTarget = r3, kSuccessors = r4;
constexpr uint32_t kLargeHolders = 2, kMostHolderSlots = 1000, kSlotsForEachWrite = 32, kStretches = 8;

class PendingWork {
 public:
  PendingWork(Mutator& mutator, Controller& controller)
      : mutator_(mutator),
        controller_(controller),
        random_(controller.random()),
        large_slots_(large_array_slots(controller) / (controller.has(HS_TABLE_HANDLES) ? 16 : 1)),
        widest_slots_(
            std::clamp<uint64_t>(controller.live_share_bytes() / 8 / 8, large_slots_, 4 * large_slots_)),
        small_slots_(std::clamp(large_slots_ / 8, 2U, kMostHolderSlots)) {}

  void run_round() {
    // Enough small holders to fill whole regions, in every other round.
    const uint64_t small_bytes = std::min<uint64_t>(controller_.live_share_bytes() / 5, 32 * large_slots_);
    small_holders_ = controller_.iteration() % 2 == 0 ? 4 : small_bytes / object_bytes(small_slots_, 0) + 1;
    make_holders(kHolders, false);
    mutator_.drop(kSuccessors);
    mutator_.allocate(kOldTarget, 1, 2);
    run_on_first_thread(controller_, [&] { promote(mutator_, kOldTarget); });
    leave_work_pending();
    run_on_first_thread(controller_, [&] { free_holders(); });
    make_holders(kSuccessors, true);
    run_on_first_thread(controller_, [&] {
      if (small_holders_ > 4 && random_.one_in(2)) promote(mutator_, kHolder);
    });
    write_lone_canaries();
    run_on_first_thread(controller_, [&] { meet_pending_work(); });
  }

 private:
  // Leaves the last in kHolder.
  void make_holders(Reg table, bool are_successors) {
    const bool may_be_data = are_successors && random_.one_in(2);
    mutator_.allocate(table, kLargeHolders + small_holders_);
    for (uint32_t index = 0; index < mutator_.slot_count(table); ++index) {
      const uint32_t words = index == 0              ? widest_slots_
                             : index < kLargeHolders ? large_slots_
                                                     : small_slots_ - random_.below(small_slots_ / 2);
      const uint32_t slots = may_be_data && random_.one_in(2) ? 0 : words;
      mutator_.allocate(kHolder, slots, words - slots);
      mutator_.store(table, index, kHolder);
    }
  }

  void leave_work_pending() {
    const bool has_strings = controller_.has("string-dedup") && random_.one_in(3);
    freed_.clear();
    for (uint32_t index = 0; index < mutator_.slot_count(kHolders); ++index) {
      mutator_.load(kHolder, kHolders, index);
      has_strings ? mutator_.allocate_string(kCanary, random_.below(16)) : allocate_canary(mutator_, kCanary);
      for (uint32_t slot = 0; slot < mutator_.slot_count(kHolder); slot += kSlotsForEachWrite)
        mutator_.store(kHolder, slot, kCanary);
      mutator_.store(kHolder, mutator_.slot_count(kHolder) - 1, kOldTarget);
      if (controller_.has(HS_TABLE_WEAK) && index < kReferenceCount && random_.one_in(8))
        mutator_.set_weak(index, kHolder);
      freed_.add(mutator_, kHolder);
      // An old table that is dead would still keep them through young collections.
      mutator_.store(kHolders, index, kNull);
    }
    mutator_.drop(kHolder);
    mutator_.drop(kCanary);
  }

  void free_holders() {
    const uint32_t phases = mutator_.cycle_phases().size();
    const uint64_t way = controller_.iteration() / 2 % 4;
    holds_cycle_ = way == 1 && phases > 0;
    if (holds_cycle_) {
      mutator_.run_to(phases - 1 - random_.skewed(phases - 1));
    } else if (way == 0) {
      collect_young(mutator_);
    } else if (way == 3 || !run_cycle(mutator_, controller_)) {
      mutator_.collect(Collection::kFull);
    }
    for (uint32_t count = random_.below(3); count > 0; --count) collect_young(mutator_);
  }

  void write_lone_canaries() {
    uint64_t in_freed_memory = 0;
    for (uint32_t index = 0; index < mutator_.slot_count(kSuccessors); ++index) {
      mutator_.load(kHolder, kSuccessors, index);
      in_freed_memory += freed_.overlaps(mutator_, kHolder) ? 1 : 0;
      if (mutator_.slot_count(kHolder) == 0 || (index >= kLargeHolders && !random_.one_in(16))) continue;
      // A large holder has one in each stretch, since only a part of it may lie in memory that was logged.
      const uint32_t stretches =
          index < kLargeHolders ? std::min(kStretches, mutator_.slot_count(kHolder)) : 1;
      const uint32_t slots = mutator_.slot_count(kHolder) / stretches;
      for (uint32_t stretch = 0; stretch < stretches; ++stretch) {
        allocate_canary(mutator_, kCanary);
        mutator_.store(kHolder, stretch * slots + random_.below(slots), kCanary);
      }
    }
    mutator_.drop(kHolder);
    mutator_.drop(kCanary);
    controller_.add("objects_in_freed_holders", in_freed_memory);
  }

  void meet_pending_work() {
    if (holds_cycle_) mutator_.finish_cycle();
    for (uint32_t count = 0; count < 2; ++count) collect_young(mutator_);
    overwrite_freed_canaries(mutator_, controller_, 16 * kKiB);
    mutator_.check();
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  const uint32_t large_slots_, widest_slots_, small_slots_;  // the widest spans regions, if there is room
  uint32_t small_holders_ = 0;
  UsedPages freed_;
  bool holds_cycle_ = false;
};

void reuse_logged_memory(Mutator& mutator, Controller& controller) {
  PendingWork probe(mutator, controller);
  while (controller.next_iteration()) probe.run_round();
}

void prove(Proof& proof) {
  proof.require("collections");
  if (proof.count("objects_in_freed_holders") == 0)
    proof.leave_unconfirmed("logged memory was used again",
                            "no new object was seen where a dead holder had been");
}

// Even seeds leave all cards to the pauses, and odd ones race with their refinement.
std::vector<std::string> flags(uint64_t heap_bytes, uint64_t seed) {
  return {young_flag(heap_bytes, 6),
          "-XX:MaxTenuringThreshold=2",
          "-XX:+UseStringDeduplication",
          "-XX:StringDeduplicationAgeThreshold=1",
          seed % 2 == 0 ? "-XX:G1ConcRefinementGreenZone=4096" : "-XX:G1ConcRefinementGreenZone=0",
          "-XX:G1HeapWastePercent=0",
          "-XX:G1MixedGCLiveThresholdPercent=100"};
}

const Registration kRegistration({
    .name = "pending-work",
    .summary = "frees and reuses memory that the collector's logs, buffers and tables still name",
    .threads = 1,
    .heap_bytes = 48 * kMiB,
    .flags = flags,
    .run = reuse_logged_memory,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::pending_work
