// Takes each feature, on each kind of object, through each of a collector's rare paths. A combination counts
// as reached when such an object existed while the collector took the path, by its own count where it has
// one.
//
// `vast-heap` does the same in a heap so large that offsets need more than 32 bits. It touches little of it:
// collectors tend to put young objects at the far end, and pins and failed copies turn them into old ones
// there.

#include <fmt/format.h>

#include <ctime>

#include "stressors/probes/featured_objects.hpp"

namespace heapstress::probes::rare_paths {
namespace {

constexpr Reg kRequest = r4;

class RarePaths {
 public:
  RarePaths(Mutator& mutator, Controller& controller, bool counts_combinations)
      : mutator_(mutator),
        controller_(controller),
        random_(controller.random()),
        objects_(mutator, controller),
        counts_combinations_(counts_combinations && controller.thread_index() == 0) {
    const bool is_concurrent = controller.has("concurrent");
    if (mutator.fail_copies(0)) paths_.push_back({"failed-copy", &RarePaths::fail_copies, "failed-copy"});
    if (is_concurrent) paths_.push_back({"aborted-cycle", &RarePaths::abort_cycle, "marking-aborted"});
    if (controller.heap().max_heap_bytes <= uint64_t{8} * HS_SHAPE_MAX_COUNT)
      paths_.push_back({"last-resort", &RarePaths::exhaust_heap, "last-resort-compaction"});
    if (is_concurrent && controller.has("generational") && controller.heap().region_bytes != 0)
      paths_.push_back({"mixed", &RarePaths::collect_mixed});
    if (is_concurrent && mutator.limit_mark_stack(0))
      paths_.push_back({"mark-overflow", &RarePaths::overflow_marking, "mark-stack-overflow"});
    paths_.push_back({"full", &RarePaths::collect_fully});
  }

  void run_round() {
    const Path& path = paths_[controller_.iteration() % paths_.size()];
    const bool follows_cycle = path.take == &RarePaths::collect_mixed ||
                               (path.take == &RarePaths::fail_copies && round_of_path() % 2 == 1);
    objects_.make_old_and_large();
    if (random_.one_in(2)) objects_.give_features();
    // Old regions are evacuated only after a cycle has measured them.
    if (follows_cycle) run_on_first_thread(controller_, [&] { run_cycle(mutator_, controller_); });
    objects_.make_small();
    objects_.give_features();
    run_on_first_thread(controller_, [&] { take(path); });
    objects_.inspect();
    objects_.release();
  }

  uint64_t address_span_bytes() const { return objects_.address_span_bytes(); }

 private:
  struct Path {
    const char* name;
    bool (RarePaths::*take)();  // returns whether the collections that followed are those of the path
    const char* situation = "";
  };

  uint64_t round_of_path() const { return controller_.iteration() / paths_.size(); }

  void take(const Path& path) {
    const std::optional<uint64_t> count_before = controller_.situation_count(path.situation);
    const bool seems_reached = (this->*path.take)();
    const bool is_reached =
        count_before ? controller_.situation_count(path.situation) > count_before : seems_reached;
    controller_.add(is_reached ? "paths_taken" : "paths_missed");
    if (!counts_combinations_) return;
    const auto count = [&](const std::string& combination, uint64_t amount) {
      controller_.add(fmt::format("combination.{}/{}", combination, path.name), amount);
    };
    for (const std::string& combination : objects_.possible_combinations()) count(combination, 0);
    for (const std::string& combination : objects_.present_combinations())
      count(combination, is_reached ? 1 : 0);
  }

  bool fail_copies() {
    const bool is_forced = mutator_.fail_copies(random_.one_in(2) ? 1 : random_.between(2, 5));
    // After a cycle, the second pause is often the first to take old regions.
    for (uint32_t count = 1 + round_of_path() % 2; count > 0; --count) collect_young(mutator_);
    mutator_.fail_copies(0);
    return is_forced;
  }

  bool abort_cycle() {
    const uint32_t phases = mutator_.cycle_phases().size();
    const bool has_begun =
        phases > 0 ? mutator_.run_to(round_of_path() % phases) : mutator_.collect(Collection::kCycle);
    const CollectionCounts before = controller_.collections();
    mutator_.collect(Collection::kFull);
    const bool is_aborted = controller_.collections().marking_cycles == before.marking_cycles;
    if (phases > 0) mutator_.finish_cycle();
    return has_begun && is_aborted;
  }

  // A request that would fit an empty heap, or an empty half, is worth all that a collector can do.
  bool exhaust_heap() {
    for (const uint64_t divisor : {1, 2}) {
      const uint64_t full_before = controller_.collections().full;
      const bool is_refused =
          !mutator_.try_allocate(kRequest, 0, (controller_.heap().max_heap_bytes / divisor - kKiB) / 8);
      mutator_.drop(kRequest);
      if (is_refused && controller_.collections().full > full_before) return true;
    }
    return false;
  }

  bool collect_mixed() {
    constexpr uint32_t kMostPauses = 3;
    const uint64_t mixed_before = controller_.collections().mixed;
    for (uint32_t count = 0; count < kMostPauses && controller_.collections().mixed == mixed_before; ++count)
      collect_young(mutator_);
    return controller_.collections().mixed > mixed_before;
  }

  bool overflow_marking() {
    const bool has_marked =
        mutator_.limit_mark_stack(random_.between(1, 3)) && run_cycle(mutator_, controller_);
    mutator_.limit_mark_stack(0);
    return has_marked;
  }

  bool collect_fully() { return mutator_.collect(Collection::kFull); }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  FeaturedObjects objects_;
  const bool counts_combinations_;
  std::vector<Path> paths_;
};

void take_rare_paths(Mutator& mutator, Controller& controller) {
  RarePaths paths(mutator, controller, true);
  while (controller.next_iteration()) paths.run_round();
}

// Some collectors sweep, clear or poison their whole heap, however little is in it.
void skip_if_empty_heap_is_dear(Mutator& mutator, Controller& controller) {
  constexpr std::clock_t kMostTicks = 3 * CLOCKS_PER_SEC;
  const std::clock_t start_ticks = std::clock();
  for (uint32_t step = 0; step < 4; ++step) {
    if (step % 2 == 1) {
      mutator.collect(Collection::kFull);
    } else if (step == 0 || !run_cycle(mutator, controller)) {
      collect_young(mutator);
    }
    if (std::clock() - start_ticks > kMostTicks)
      controller.skip("the allocator takes seconds to collect a vast heap that is empty");
  }
}

void use_far_addresses(Mutator& mutator, Controller& controller) {
  run_on_first_thread(controller, [&] { skip_if_empty_heap_is_dear(mutator, controller); });
  RarePaths paths(mutator, controller, false);
  while (controller.next_iteration()) paths.run_round();
  if (controller.thread_index() != 0) return;
  controller.add("heaps_used_past_4_gib", paths.address_span_bytes() > 4 * kGiB ? 1 : 0);
  controller.add("heaps_used_past_32_gib", paths.address_span_bytes() > 32 * kGiB ? 1 : 0);
}

void prove_vast_heap(Proof& proof) {
  proof.require("paths_taken");
  if (proof.count("heaps_used_past_4_gib") == 0)
    proof.leave_unconfirmed("offsets past 2^32 work", "no object was seen that far into the heap");
}

std::vector<std::string> flags(uint64_t heap_bytes, uint64_t seed) {
  return {young_flag(std::min(heap_bytes, 48 * kMiB), 16),
          fmt::format("-XX:MaxTenuringThreshold={}", 1 + seed % 2), "-XX:G1HeapWastePercent=0",
          "-XX:G1MixedGCLiveThresholdPercent=100", "-XX:G1MixedGCCountTarget=1"};
}

const Registration kRarePaths({
    .name = "rare-paths",
    .summary =
        "each feature, on small, old and large objects, through failed copies, aborted cycles and more",
    .threads = 1,
    .heap_bytes = 48 * kMiB,
    .flags = flags,
    .run = take_rare_paths,
    .prove = [](Proof& proof) { proof.require("paths_taken"); },
});

const Registration kVastHeap({
    .name = "vast-heap",
    .summary = "rare-paths at the far end of a mostly untouched heap, where offsets pass 32 bits",
    .threads = 1,
    .heap_bytes = 40 * kGiB,
    .flags =
        [](uint64_t heap_bytes, uint64_t seed) {
          std::vector<std::string> all = flags(heap_bytes, seed);
          // Large objects stay cheap, and regions are many.
          if (heap_bytes >= kGiB && heap_bytes <= 64 * kGiB) all.emplace_back("-XX:G1HeapRegionSize=1m");
          return all;
        },
    .run = use_far_addresses,
    .prove = prove_vast_heap,
});

}  // namespace
}  // namespace heapstress::probes::rare_paths
