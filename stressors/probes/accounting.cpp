// Holds what a collector says of its heap against what the workload knows. Each round builds a known amount
// of live data, and then has each kind of collection do a known amount of work: copy so many bytes, and find
// so many weakly held and finalizable objects dead.
//
// A number that a plugin always leaves at zero, or an event that it does not have, is not judged. Only half
// of the live data must show as used, since a virtual machine's references may be half as wide.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "stressors/probes/event_log.hpp"

namespace heapstress::probes::accounting {
namespace {

constexpr Reg kChain = r0, kLink = r1, kFresh = r2;

class Accountant {
 public:
  Accountant(Mutator& mutator, Controller& controller)
      : mutator_(mutator), controller_(controller), random_(controller.random()), heap_(controller.heap()) {}

  void run_round() {
    mutator_.drop(kChain);
    build_live_data();
    knows_used_bytes_ |= mutator_.stats().used_bytes != 0;
    mutator_.fail_copies(random_.one_in(3) ? random_.between(1, 50) : 0);
    collect_young(mutator_);
    mutator_.fail_copies(0);
    if (random_.one_in(2)) complete_cycle(mutator_, controller_);
    account_for_full_collection();
    if (!controller_.has(HS_TABLE_HANDLES)) {
      if (controller_.has("generational")) account_for_young_collection();
      if (!mutator_.cycle_phases().empty()) account_for_cycle();
      account_for_large_object();
    }
    check_placement();
    controller_.add("accounts_checked");
  }

 private:
  struct Dead {
    uint32_t weak = 0, finalizable = 0;
  };

  // Small objects, and in some rounds large ones among them.
  void build_live_data() {
    const uint64_t wanted_bytes = std::min(heap_.max_live_bytes, 16 * kMiB) / random_.between(2, 8);
    const uint32_t most_words = random_.one_in(2) ? 200 : wanted_bytes / 8 / 3;
    for (live_bytes_ = 0; live_bytes_ < wanted_bytes;) {
      const uint32_t words = random_.skewed(most_words);
      mutator_.allocate(kLink, 1, words);
      mutator_.store(kLink, 0, kChain);
      mutator_.move(kChain, kLink);
      live_bytes_ += object_bytes(1, words);
    }
  }

  // They die when kFresh is dropped.
  Dead make_doomed_objects() {
    const auto some = [&](const char* table) { return controller_.has(table) ? random_.between(1, 50) : 0; };
    const Dead dead{some(HS_TABLE_WEAK), some(HS_TABLE_FINALIZER)};
    mutator_.allocate(kFresh, std::max({dead.weak, dead.finalizable}));
    for (uint32_t number = 0; number < mutator_.slot_count(kFresh); ++number) {
      mutator_.allocate(kLink, 0);
      mutator_.store(kFresh, number, kLink);
      if (number < dead.weak) mutator_.set_weak(number, kLink);
      if (number < dead.finalizable) mutator_.add_finalizer(kLink);
    }
    mutator_.drop(kLink);
    return dead;
  }

  void demand_references(const EventLog& log, const Dead& dead) {
    if (!controller_.has("conservative")) {
      const char* const type = "jdk.GCReferenceStatistics";
      log.demand_sum(type, "count", dead.weak, UINT32_MAX, "weak references that lost their targets",
                     "Weak reference");
      log.demand_sum(type, "count", dead.finalizable, UINT32_MAX, "dead objects with finalizers",
                     "Final reference");
    }
    if (dead.finalizable > 0) mutator_.run_finalizers(kNull);
  }

  void account_for_full_collection() {
    const Dead dead = make_doomed_objects();
    EventLog log(controller_);
    mutator_.drop(kFresh);
    mutator_.collect(Collection::kFull);
    const hs_stats stats = mutator_.stats();
    log.finish();
    check_sizes("read_stats", knows_used_bytes_ ? std::optional(stats.used_bytes) : std::nullopt,
                stats.committed_bytes);
    const Event* summary = log.last("jdk.GCHeapSummary", "when", "After GC");
    if (summary != nullptr && summary->has("heapUsed")) {
      const char* const committed = "heapSpace.committedSize";
      check_sizes("jdk.GCHeapSummary", summary->number("heapUsed"),
                  summary->has(committed) ? summary->number(committed) : 0);
    }
    if (summary != nullptr && claims_hotspot_family(controller_) &&
        log.last("jdk.GarbageCollection", "cause", "System.gc()") == nullptr) {
      controller_.fail("wrong-cause", "A requested full collection lacks the cause System.gc().");
    }
    log.demand(
        {"jdk.OldGarbageCollection", "jdk.GCPhasePause", "jdk.GCPhasePauseLevel1",
         "jdk.GCReferenceStatistics", "jdk.MetaspaceSummary", "jdk.G1HeapSummary", "jdk.PSHeapSummary"},
        "a full collection");
    demand_references(log, dead);
  }

  // A full collection has just emptied the young generation, so all that is alive there is known.
  void account_for_young_collection() {
    constexpr uint32_t kLinks = 64, kLinkWords = 12;
    constexpr uint64_t kBytes = kLinks * object_bytes(1, kLinkWords);
    const CollectionCounts before = controller_.collections();
    EventLog log(controller_);
    const Dead dead = make_doomed_objects();
    mutator_.drop(kFresh);
    for (uint32_t count = 0; count < kLinks; ++count) {
      mutator_.allocate(kLink, 1, kLinkWords);
      mutator_.store(kLink, 0, kFresh);
      mutator_.move(kFresh, kLink);
    }
    const bool was_young = is_all_young_from(kFresh);
    mutator_.collect(Collection::kYoung);
    log.finish();
    const CollectionCounts after = controller_.collections();
    const bool went_as_planned = was_young && after.young == before.young + 1 &&
                                 after.pauses() == before.pauses() + 1 &&
                                 log.last("jdk.EvacuationFailed") == nullptr;
    if (went_as_planned) {
      const std::string occasion = fmt::format("a young collection that copied {} bytes", kBytes);
      log.demand({"jdk.YoungGarbageCollection", "jdk.GCPhasePause", "jdk.GCReferenceStatistics",
                  "jdk.G1GarbageCollection", "jdk.G1MMU", "jdk.GCPhaseParallel", "jdk.EvacuationInformation",
                  "jdk.G1HeapRegionTypeChange"},
                 occasion);
      for (const char* field : {"cSetRegions", "regionsFreed", "allocationRegions"})
        log.demand_sum("jdk.EvacuationInformation", field, 1, heap_.max_heap_bytes / kKiB, occasion);
      log.demand_sum("jdk.EvacuationInformation", "bytesCopied", kBytes, heap_.max_heap_bytes, occasion);
      if (mutator_.space(kFresh) == HS_SPACE_YOUNG) {
        log.demand({"jdk.TenuringDistribution"}, occasion);
        log.demand_sum("jdk.TenuringDistribution", "size", object_bytes(1, kLinkWords), UINT64_MAX, occasion);
        log.demand_sum("jdk.YoungGarbageCollection", "tenuringThreshold", 1, 16, occasion);
      }
      demand_references(log, dead);
    }
    for (uint32_t age = 1; age <= 16 && mutator_.space(kFresh) == HS_SPACE_YOUNG; ++age)
      account_for_ageing(kBytes);
    mutator_.drop(kFresh);
    mutator_.drop(kLink);
  }

  // In the last of these the objects are promoted.
  void account_for_ageing(uint64_t young_bytes) {
    const bool is_all_young = is_all_young_from(kFresh);
    std::map<const char*, std::optional<uint64_t>> rare;
    for (const char* name : {"survivor-overflow", "pinned-in-collection-set", "last-resort-compaction"})
      rare[name] = situation_count(name);
    EventLog log(controller_);
    mutator_.collect(Collection::kYoung);
    log.finish();
    if (!is_all_young || log.last("jdk.EvacuationFailed") != nullptr) return;
    for (const auto& [name, count] : rare) {
      if (situation_count(name) != count && is_all_young_from(kFresh))
        reject_count(name, "rose in a young collection that pinned and promoted nothing");
    }
    log.demand_sum("jdk.EvacuationInformation", "bytesCopied", young_bytes, heap_.max_heap_bytes,
                   fmt::format("a young collection that copied or promoted {} bytes", young_bytes));
  }

  void account_for_large_object() {
    constexpr const char* kName = "humongous-eager-reclaim";
    const uint64_t bytes = 2 * heap_.large_object_bytes;
    if (!situation_count(kName) || bytes == 0 || bytes > std::min(heap_.max_live_bytes / 4, 16 * kMiB))
      return;
    mutator_.collect(Collection::kFull);
    mutator_.allocate(kFresh, 0, bytes / 8);
    mutator_.drop(kFresh);
    const std::optional<uint64_t> count = situation_count(kName);
    const CollectionCounts before = controller_.collections();
    const uint64_t used_bytes = mutator_.stats().used_bytes;
    mutator_.collect(Collection::kYoung);
    const bool is_freed = mutator_.stats().used_bytes + bytes <= used_bytes;
    // A cycle that the pause has begun could have freed it too.
    if (is_freed && situation_count(kName) == count && controller_.collections().full == before.full &&
        controller_.is_deterministic())
      reject_count(kName, "stayed the same in a young collection that freed a large object");
  }

  // Stressors prove their stress by these counts. Their names are those of HotSpot's collectors.
  std::optional<uint64_t> situation_count(const char* name) const {
    return claims_hotspot_family(controller_) && !controller_.has("conservative")
               ? controller_.situation_count(name)
               : std::nullopt;
  }

  void reject_count(const char* name, const char* problem) {
    controller_.fail("wrong-statistics", fmt::format("The collector's count of '{}' {}.", name, problem));
  }

  bool is_all_young_from(Reg chain) {
    for (mutator_.move(kLink, chain); !mutator_.is_null(kLink); mutator_.load(kLink, kLink, 0)) {
      if (mutator_.space(kLink) != HS_SPACE_YOUNG) return false;
    }
    return true;
  }

  // The full collection ends any cycle that is running, and makes the doomed objects old.
  void account_for_cycle() {
    const Dead dead = make_doomed_objects();
    mutator_.collect(Collection::kFull);
    mutator_.check();
    mutator_.drop(kFresh);
    const CollectionCounts before = controller_.collections();
    EventLog log(controller_);
    complete_cycle(mutator_, controller_);
    log.finish();
    if (controller_.collections().marking_cycles == before.marking_cycles) return;
    log.demand({"jdk.OldGarbageCollection", "jdk.GCPhaseConcurrent"}, "a concurrent cycle");
    demand_references(log, dead);
  }

  void check_sizes(const char* source, std::optional<uint64_t> used_bytes, uint64_t committed_bytes) {
    const uint64_t least_bytes = live_bytes_ / 2, most_bytes = 2 * heap_.max_heap_bytes;
    const uint64_t used = used_bytes.value_or(least_bytes);
    const uint64_t committed = committed_bytes != 0 ? committed_bytes : most_bytes;
    if (least_bytes <= used && used <= committed && committed <= most_bytes) return;
    controller_.fail(
        "wrong-statistics",
        fmt::format("After a full collection, with {} bytes alive in a heap of at most {}, {} "
                    "reports {} used and {} committed.",
                    live_bytes_, heap_.max_heap_bytes, source, used_bytes.value_or(0), committed_bytes));
  }

  // Any one object may be born old, but not all that are allocated in a heap with room.
  void check_placement() {
    if (!controller_.has("generational") || !controller_.has(HS_TABLE_PLACEMENT)) return;
    for (int count = 0; count < 1000; ++count) {
      mutator_.allocate(kLink, 0);
      const uint32_t space = mutator_.space(kLink);
      if (space == HS_SPACE_YOUNG || space == HS_SPACE_UNKNOWN) return;
    }
    controller_.fail("wrong-statistics", "Of 1000 new small objects, the placement table calls none young.");
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  const hs_heap_info& heap_;
  uint64_t live_bytes_ = 0;
  bool knows_used_bytes_ = false;
};

void keep_accounts(Mutator& mutator, Controller& controller) {
  if (controller.thread_index() != 0) return;
  Accountant accountant(mutator, controller);
  while (controller.next_iteration()) accountant.run_round();
}

const Registration kRegistration({
    .name = "accounting",
    .summary =
        "compares the sizes, counts and causes that a collector reports with what is known to be alive",
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .run = keep_accounts,
    .prove = [](Proof& proof) { proof.require("accounts_checked"); },
});

}  // namespace
}  // namespace heapstress::probes::accounting
