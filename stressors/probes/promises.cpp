// Tries each promise that other workloads rely on in order to bring about their situations. Where one is
// broken they can only say that their stress did not happen; here the collector is to blame.
//
// Each trial begins in a nearly empty heap, so no collector has a reason to do otherwise. One that awaits
// concurrent work waits for seconds, and for many heapfuls of allocation, before it gives up.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "harness/base/text.hpp"
#include "harness/plugin/heap_flags.hpp"
#include "stressors/probes/canaries.hpp"
#include "stressors/probes/event_log.hpp"

namespace heapstress::probes::promises {
namespace {

constexpr Reg kChain = r0, kObject = r1, kOther = r2;

class Promises {
 public:
  Promises(Mutator& mutator, Controller& controller)
      : mutator_(mutator), controller_(controller), heap_(controller.heap()) {}

  // False if the collector makes none of these promises.
  bool run_round() {
    if (controller_.iteration() == 0 && claims_hotspot_family(controller_)) check_initial_size();
    attempt(controller_.has("concurrent"), &Promises::request_cycle);
    attempt(controller_.has(HS_TABLE_BREAKPOINTS), &Promises::hold_cycle);
    attempt(controller_.has(HS_TABLE_FORCE) && has_young_space(), &Promises::force_copies_to_fail);
    attempt(controller_.has(HS_TABLE_FORCE) && controller_.has(HS_TABLE_BREAKPOINTS),
            &Promises::force_mark_stack_to_overflow);
    attempt(has_young_space() && heap_.large_object_bytes != 0, &Promises::allocate_large_object);
    attempt(has_young_space() && claims_hotspot_family(controller_), &Promises::grow_old);
    attempt(claims_hotspot_family(controller_), &Promises::fill_young_generation);
    attempt(is_g1() && flag("G1HeapWastePercent") == "0" && !flag("G1MixedGCLiveThresholdPercent") &&
                !flag("G1MixedGCCountTarget"),
            &Promises::thin_out_old_regions);
    attempt(is_g1() && controller_.iteration() == 0, &Promises::ask_for_whole_heap);
    attempt(controller_.has("string-dedup") && flag("UseStringDeduplication") == "true",
            &Promises::share_strings);
    attempt(controller_.has(HS_TABLE_CODE_CACHE), &Promises::fill_code_cache);
    return has_tried_any_;
  }

 private:
  void attempt(bool is_promised, void (Promises::*trial)()) {
    if (!is_promised) return;
    for (const Reg reg : {kChain, kObject, kOther}) mutator_.drop(reg);
    mutator_.collect(Collection::kFull);
    (this->*trial)();
    controller_.add("promises_tried");
    has_tried_any_ = true;
  }

  bool has_young_space() const {
    return controller_.has("generational") && controller_.has(HS_TABLE_PLACEMENT);
  }

  bool is_g1() const {
    return claims_hotspot_family(controller_) && heap_.collector == std::string_view("G1");
  }

  std::optional<std::string> flag(const char* name) const {
    return value_of_option(controller_.flags(), name);
  }

  uint64_t whole_heap_collections() {
    const CollectionCounts counts = controller_.collections();
    return counts.marking_cycles + counts.full;
  }

  void rest(std::chrono::microseconds time) {
    mutator_.blocking([&] { std::this_thread::sleep_for(time); });
  }

  // Calls `step` until it returns true. The patience is counted in naps, which a suspended job does not take.
  bool await(const std::function<bool()>& step) {
    constexpr uint32_t kEagerSteps = 256, kNaps = 1000;
    for (uint32_t count = 0; count < kEagerSteps + kNaps; ++count) {
      if (step()) return true;
      rest(std::chrono::microseconds(count < kEagerSteps ? 50 : 8000));
    }
    return false;
  }

  void check_initial_size() {
    const uint64_t asked_bytes = parse_size_bytes(flag("InitialHeapSize").value_or("0"), "-Xms");
    const uint64_t committed_bytes = mutator_.stats().committed_bytes;
    if (committed_bytes == 0 || committed_bytes >= asked_bytes / 2) return;
    controller_.fail("broken-promise",
                     fmt::format("The heap starts with {} committed, though -Xms asks for {}.",
                                 format_bytes(committed_bytes), format_bytes(asked_bytes)));
  }

  void request_cycle() {
    constexpr uint32_t kGarbageWords = 125;
    const uint64_t before = whole_heap_collections();
    mutator_.collect(Collection::kCycle);
    const bool has_ended = await([&] {
      mutator_.churn(std::min(heap_.max_heap_bytes, 256 * kMiB) / 256 / kKiB + 1, kGarbageWords);
      return whole_heap_collections() > before;
    });
    if (!has_ended) {
      controller_.fail("broken-promise",
                       "A concurrent cycle was requested in an empty heap, but none has ever ended.");
    }
  }

  void hold_cycle() {
    const std::vector<const char*> phases = mutator_.cycle_phases();
    if (phases.empty()) return;
    const uint32_t phase = controller_.iteration() % phases.size();
    const uint64_t at_start = whole_heap_collections();
    const bool is_held = mutator_.run_to(phase);
    const CollectionCounts held = controller_.collections();
    // Some collectors work on threads of their own, and some in the allocations of mutators.
    for (uint32_t count = 0; count < 16; ++count) {
      mutator_.churn(std::min(heap_.max_live_bytes, 16 * kMiB) / 64 / kKiB + 1, 125);
      rest(std::chrono::microseconds(200));
    }
    const CollectionCounts later = controller_.collections();
    if (is_held && later.full == held.full && later.marking_cycles != held.marking_cycles) {
      controller_.fail("broken-promise",
                       fmt::format("A cycle that was held at '{}' has ended by itself.", phases[phase]));
    }
    mutator_.finish_cycle();
    if (whole_heap_collections() == at_start) {
      controller_.fail(
          "broken-promise",
          fmt::format("A cycle was run to '{}' and finished, but is not counted.", phases[phase]));
    }
  }

  // A chain leaves the copying to one worker at a time.
  void force_copies_to_fail() {
    constexpr uint32_t kLinks = 400, kInterval = 5, kLinkWords = 2;
    const CollectionCounts before = controller_.collections();
    for (uint32_t count = 0; count < kLinks; ++count) {
      mutator_.allocate(kObject, 1, kLinkWords);
      mutator_.store(kObject, 0, kChain);
      mutator_.move(kChain, kObject);
    }
    const bool is_all_young =
        controller_.collections().pauses() == before.pauses() && mutator_.space(kChain) == HS_SPACE_YOUNG;
    if (!is_all_young || !mutator_.fail_copies(kInterval)) return;
    const std::optional<uint64_t> failures = controller_.situation_count("failed-copy");
    EventLog log(controller_);
    mutator_.collect(Collection::kYoung);
    log.finish();
    mutator_.fail_copies(0);
    if (controller_.collections().young == before.young) return;

    const std::string occasion =
        fmt::format("a pause in which one in {} of {} copies was to fail", kInterval, kLinks);
    if (failures && controller_.situation_count("failed-copy") == failures)
      controller_.fail("broken-promise",
                       fmt::format("The collector counts no 'failed-copy' for {}.", occasion));
    log.demand({"jdk.EvacuationFailed", "jdk.PromotionFailed"}, occasion);
    constexpr uint64_t kFewest = kLinks / kInterval / 4, kBytes = object_bytes(1, kLinkWords);
    for (const auto& [type, member] : {std::pair("jdk.EvacuationFailed", "evacuationFailed"),
                                       {"jdk.PromotionFailed", "promotionFailed"}}) {
      const auto demand = [&, type = type, member = member](const char* field, uint64_t least,
                                                            uint64_t most) {
        log.demand_sum(type, fmt::format("{}.{}", member, field).c_str(), least, most, occasion);
      };
      demand("objectCount", kFewest, kLinks);
      demand("totalSize", kFewest * kBytes, kLinks * kBytes);
    }
  }

  // A graph that is linked at random needs a deep stack in any order of tracing.
  void force_mark_stack_to_overflow() {
    constexpr uint32_t kEdges = 4, kEntries = 2;
    const uint32_t nodes = std::min<uint64_t>(4000, heap_.max_live_bytes / 4 / object_bytes(kEdges, 0));
    const std::optional<uint64_t> overflows = controller_.situation_count("mark-stack-overflow");
    if (!overflows || nodes < 1000 || controller_.iteration() % 4 != 0) return;
    mutator_.allocate(kChain, nodes);
    for (uint32_t node = 0; node < nodes; ++node) {
      mutator_.allocate(kObject, kEdges);
      mutator_.store(kChain, node, kObject);
    }
    for (uint32_t edge = 0; edge < nodes * kEdges; ++edge) {
      mutator_.load(kObject, kChain, edge / kEdges);
      mutator_.load(kOther, kChain, controller_.random().below(nodes));
      mutator_.store(kObject, edge % kEdges, kOther);
    }
    mutator_.collect(Collection::kFull);
    if (!mutator_.limit_mark_stack(kEntries)) return;
    const uint64_t cycles = controller_.collections().marking_cycles;
    complete_cycle(mutator_, controller_);
    mutator_.limit_mark_stack(0);
    if (controller_.collections().marking_cycles > cycles &&
        controller_.situation_count("mark-stack-overflow") == overflows) {
      controller_.fail("broken-promise",
                       fmt::format("The collector counts no 'mark-stack-overflow' for {} objects linked at "
                                   "random, though its stack was to hold {}.",
                                   nodes, kEntries));
    }
  }

  void allocate_large_object() {
    if (heap_.large_object_bytes > heap_.max_live_bytes / 2) return;
    const uint64_t words = std::max(heap_.large_object_bytes + 7, object_bytes(0, 0)) / 8;
    if (words > 4 * kMiB) return;
    EventLog log(controller_);
    mutator_.allocate(kObject, 0, words - object_bytes(0, 0) / 8);
    log.finish();
    if (mutator_.space(kObject) == HS_SPACE_YOUNG) {
      controller_.fail("broken-promise",
                       fmt::format("An object of {} bytes is young, though large_object_bytes is {}.",
                                   8 * words, heap_.large_object_bytes));
    }
    log.demand({"jdk.ObjectAllocationOutsideTLAB"}, "a large object");
    log.demand_sum("jdk.ObjectAllocationOutsideTLAB", "allocationSize", 8 * words, 16 * words,
                   "a large object");
  }

  void grow_old() {
    constexpr uint64_t kHighestAge = 15;
    const uint64_t threshold = std::stoull(flag("MaxTenuringThreshold").value_or("15"));
    if (threshold > kHighestAge) return;
    mutator_.allocate(kObject, 0);
    for (uint64_t age = 0; age <= threshold; ++age) mutator_.collect(Collection::kYoung);
    if (mutator_.space(kObject) != HS_SPACE_YOUNG) return;
    controller_.fail("broken-promise",
                     fmt::format("An object is still young after {} young collections, though "
                                 "MaxTenuringThreshold is {}.",
                                 threshold + 1, threshold));
  }

  // Eden has a third of the young generation or more.
  void fill_young_generation() {
    const uint64_t least_bytes = young_bytes("NewSize", "G1NewSizePercent", mutator_.stats().committed_bytes);
    const uint64_t most_bytes = young_bytes("MaxNewSize", "G1MaxNewSizePercent", heap_.max_heap_bytes);
    if (least_bytes < std::max(4 * heap_.region_bytes, kMiB) || most_bytes < least_bytes ||
        most_bytes > std::min(heap_.max_heap_bytes / 2, 64 * kMiB))
      return;
    const uint64_t pauses = controller_.collections().pauses();
    EventLog log(controller_);
    mutator_.churn(least_bytes / 4 / kKiB, 125);
    log.finish();
    const bool is_early = log.last("jdk.AllocationRequiringGC") != nullptr;
    mutator_.churn(most_bytes / kKiB * 5 / 4, 125);
    if (!is_early && controller_.collections().pauses() > pauses) return;
    controller_.fail("broken-promise",
                     fmt::format("The flags ask for a young generation of {} to {}, but eden holds {}.",
                                 format_bytes(least_bytes), format_bytes(most_bytes),
                                 is_early ? "under a quarter of that" : "more"));
  }

  // Zero if no flag says.
  uint64_t young_bytes(const char* size_flag, const char* percent_flag, uint64_t heap_bytes) const {
    if (flag("NewSize") || flag("MaxNewSize"))
      return parse_size_bytes(flag(size_flag).value_or("0"), size_flag);
    return parse_size_bytes(flag(percent_flag).value_or("0"), percent_flag) * heap_bytes / 100;
  }

  // A collector that leaves such garbage to full collections loses nothing, but its other work goes untested.
  void thin_out_old_regions() {
    constexpr uint32_t kWords = 125, kOneKeptIn = 8, kRegions = 4, kMostPauses = 32;
    const uint64_t bytes = kRegions * heap_.region_bytes;
    if (bytes == 0 || bytes > std::min(heap_.max_live_bytes / 2, 64 * kMiB)) return;
    for (uint32_t count = 0; count <= bytes / object_bytes(1, kWords); ++count) {
      mutator_.allocate(kObject, 1, kWords);
      mutator_.store(kObject, 0, kChain);
      mutator_.move(kChain, kObject);
    }
    mutator_.collect(Collection::kFull);
    const CollectionCounts before = controller_.collections();
    const uint64_t used_bytes = mutator_.stats().used_bytes;
    mutator_.fail_copies(0);
    for (mutator_.move(kOther, kChain); !mutator_.is_null(kObject); mutator_.move(kObject, kOther)) {
      for (uint32_t count = 0; count < kOneKeptIn && !mutator_.is_null(kOther); ++count)
        mutator_.load(kOther, kOther, 0);
      mutator_.store(kObject, 0, kOther);
    }
    if (!complete_cycle(mutator_, controller_) || used_bytes < bytes) return;
    for (uint32_t count = 0; count < kMostPauses; ++count) {
      if (controller_.collections().full != before.full) return;
      if (mutator_.stats().used_bytes <= used_bytes - bytes / 2) return;
      mutator_.collect(Collection::kYoung);
    }
    controller_.fail("broken-promise",
                     fmt::format("Seven eighths of {} of old objects are dead, but a marking cycle and {} "
                                 "pauses have not freed half of it, though G1HeapWastePercent is 0.",
                                 format_bytes(bytes), kMostPauses));
  }

  // The second full collection for one request is the last resort.
  void ask_for_whole_heap() {
    constexpr const char* kName = "last-resort-compaction";
    const std::optional<uint64_t> count = controller_.situation_count(kName);
    if (!count || heap_.max_heap_bytes > 256 * kMiB) return;
    mutator_.allocate(kChain, 0);
    const uint64_t full_before = controller_.collections().full;
    if (mutator_.try_allocate(kObject, 0, (heap_.max_heap_bytes - kKiB) / 8)) return;
    if (controller_.collections().full < full_before + 2 || controller_.situation_count(kName) != count)
      return;
    controller_.fail("wrong-statistics",
                     fmt::format("The collector counts no '{}' for a request that it refused after two full "
                                 "collections.",
                                 kName));
  }

  // A full collection may take strings past the age at which they are noticed, so new ones keep coming.
  void share_strings() {
    constexpr uint32_t kPairs = 32;
    const CollectionCounts before = controller_.collections();
    mutator_.allocate(kChain, 2 * kPairs);
    uint32_t made = 0;
    const bool has_shared = await([&] {
      for (uint32_t slot = 0; slot < 2; ++slot) {
        mutator_.allocate_string(kObject, made);
        mutator_.store(kChain, 2 * (made % kPairs) + slot, kObject);
      }
      ++made;
      collect_young(mutator_);
      mutator_.churn(64, 125);
      for (uint32_t pair = 0; pair < std::min(made, kPairs); ++pair) {
        mutator_.load(kObject, kChain, 2 * pair);
        mutator_.load(kOther, kChain, 2 * pair + 1);
        if (mutator_.share_value(kObject, kOther)) return true;
      }
      return false;
    });
    const uint64_t full_collections = controller_.collections().full - before.full;
    if (has_shared || (controller_.has("generational") && full_collections > made / kPairs / 2)) return;
    controller_.fail("broken-promise",
                     fmt::format("Of {} pairs of equal strings, each of which lived through "
                                 "{} collections, none came to share a value.",
                                 made - kPairs, kPairs));
  }

  void fill_code_cache() {
    const std::vector<hs_code_heap> heaps = mutator_.code_heaps();
    uint64_t capacity_bytes = 0;
    for (const hs_code_heap& heap : heaps) capacity_bytes += heap.capacity_bytes;
    const std::optional<std::string> reserved = flag("ReservedCodeCacheSize");
    if (reserved && capacity_bytes > parse_size_bytes(*reserved, "ReservedCodeCacheSize") + kMiB) {
      controller_.fail(
          "wrong-code-heap",
          fmt::format("The code heaps have {} bytes in all, in a cache of {}.", capacity_bytes, *reserved));
    }
    if (heaps.empty() || capacity_bytes > 32 * kMiB) return;

    // Some blobs are freed before the cache is full, so that both sides of its books count.
    const hs_code_heap& heap = any_of(heaps, controller_.random());
    const uint32_t blob_bytes = capacity_bytes / 48;
    for (uint32_t number = 0; number < 4; ++number) mutator_.allocate_blob(number, heap.blob_type, 64);
    for (uint32_t number = 0; number < 4; ++number) mutator_.free_blob(number);
    EventLog log(controller_);
    uint32_t blobs = 0, in_own_heap = 0;
    for (std::optional<uint32_t> type; blobs < kBlobCount; ++blobs, in_own_heap += type == heap.blob_type) {
      if (!(type = mutator_.allocate_blob(blobs, heap.blob_type, blob_bytes))) break;
    }
    log.finish();
    const std::string occasion = fmt::format("a code heap that is full with {} blobs", in_own_heap);
    const uint64_t methods = heap.blob_type == HS_BLOB_NON_NMETHOD ? 0 : in_own_heap;
    const uint64_t free_bytes =
        heap.capacity_bytes - std::min(heap.capacity_bytes, in_own_heap * uint64_t{blob_bytes});
    log.demand({"jdk.CodeCacheFull"}, occasion);
    log.demand_sum("jdk.CodeCacheFull", "entryCount", in_own_heap, in_own_heap, occasion);
    log.demand_sum("jdk.CodeCacheFull", "methodCount", methods, methods, occasion);
    log.demand_sum("jdk.CodeCacheFull", "fullCount", 1, controller_.iteration() + 1, occasion);
    log.demand_sum("jdk.CodeCacheFull", "unallocatedCapacity",
                   free_bytes - std::min(free_bytes, in_own_heap * kKiB), free_bytes, occasion);
    log.demand_sum("jdk.CodeCacheFull", "codeCacheMaxCapacity", capacity_bytes, capacity_bytes + kMiB,
                   occasion);
    while (blobs > 0) mutator_.free_blob(--blobs);
  }

  Mutator& mutator_;
  Controller& controller_;
  const hs_heap_info& heap_;
  bool has_tried_any_ = false;
};

void try_promises(Mutator& mutator, Controller& controller) {
  if (controller.has(HS_TABLE_HANDLES))
    controller.skip("a virtual machine's heap is never known to be empty");
  if (controller.thread_index() != 0) return;
  Promises promises(mutator, controller);
  while (controller.next_iteration()) {
    if (!promises.run_round()) controller.skip("the allocator makes none of the promises that this tries");
  }
}

std::vector<std::string> flags(uint64_t heap_bytes, uint64_t seed) {
  const bool is_odd = seed % 2 == 1;
  std::vector<std::string> all = {fmt::format("-Xms{}k", heap_bytes / 4 * 3 / kKiB),
                                  fmt::format("-XX:MaxTenuringThreshold={}", 1 + seed / 2 % 6),
                                  "-XX:+UseStringDeduplication",
                                  "-XX:G1HeapWastePercent=0",
                                  "-XX:ReservedCodeCacheSize=8m",
                                  is_odd ? "-XX:+SegmentedCodeCache" : "-XX:-SegmentedCodeCache"};
  if (is_odd) {
    all.insert(all.end(), {"-XX:G1NewSizePercent=30", "-XX:G1MaxNewSizePercent=30"});
  } else {
    all.push_back(young_flag(heap_bytes, 4));
  }
  return all;
}

const Registration kRegistration({
    .name = "promises",
    .summary =
        "cycles start and are held, forced copies fail, objects age and strings are shared, as declared",
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .flags = flags,
    .run = try_promises,
    .prove = [](Proof& proof) { proof.require("promises_tried"); },
});

}  // namespace
}  // namespace heapstress::probes::promises
