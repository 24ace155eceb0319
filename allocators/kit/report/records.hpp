// What a collector tells its reporter. Events and logs are two views of these records. Strings must last as
// long as the process.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "allocators/kit/report/phase_times.hpp"
#include "allocators/kit/runtime/metaspace.hpp"
#include "allocators/kit/runtime/references.hpp"

namespace heapstress::kit {

namespace cause {
inline constexpr const char* kSystemGc = "System.gc()";
inline constexpr const char* kAllocationFailure = "Allocation Failure";
inline constexpr const char* kErgonomics = "Ergonomics";
inline constexpr const char* kMetadataThreshold = "Metadata GC Threshold";
inline constexpr const char* kG1Evacuation = "G1 Evacuation Pause";
inline constexpr const char* kG1Compaction = "G1 Compaction Pause";
inline constexpr const char* kG1Humongous = "G1 Humongous Allocation";
inline constexpr const char* kRequestedYoung = "WhiteBox Initiated Young GC";
inline constexpr const char* kRequestedCycle = "WhiteBox Initiated Concurrent Mark";
}  // namespace cause

inline constexpr uint64_t kNanosPerMilli = 1'000'000;

struct NamedSpan {
  const char* name;
  Span span;
};

struct Configuration {
  uint64_t initial_heap_bytes = 0, max_heap_bytes = 0;
  uint32_t parallel_threads = 0, concurrent_threads = 0;
  uint64_t pause_target_ms = 0;    // zero if there is none
  uint64_t pause_interval_ms = 0;  // G1 only
  uint64_t region_bytes = 0;       // G1 only
  uint32_t gc_time_ratio = 0;
};

// The names that a recording gives.
struct Collectors {
  const char* young;
  const char* old;
  bool has_chosen_pause_target = false;  // a JVM's recording leaves out a default one
};

struct VirtualSpace {
  uintptr_t start = 0;
  uint64_t committed_bytes = 0, reserved_bytes = 0;
};

struct CopyFailures {
  uint64_t object_count = 0, first_bytes = 0, smallest_bytes = 0, total_bytes = 0;

  void add(uint64_t bytes) { merge({1, bytes, bytes, bytes}); }
  void merge(const CopyFailures& other) {
    if (other.object_count == 0) return;
    if (object_count == 0) first_bytes = other.first_bytes;
    smallest_bytes =
        object_count == 0 ? other.smallest_bytes : std::min(smallest_bytes, other.smallest_bytes);
    object_count += other.object_count;
    total_bytes += other.total_bytes;
  }
};

using AgeTable = std::array<uint64_t, 16>;  // surviving bytes by age; index 0 is unused

struct CpuTimes {
  uint64_t user_ns = 0, system_ns = 0;
};

// The part of a record that the reporter fills in: `begin` starts it and `end` completes it.
struct Stamp {
  uint32_t id = 0;
  Span time;
  CpuTimes cpu;
  MetaspaceUsage metaspace_before, metaspace_after;
};

// The collector sets `cause` and `before` ahead of `begin`, and all else ahead of `end`.
template <class Heap>
struct Collection {
  const char* cause = "No GC";
  Heap before, after;
  ReferenceCounts references;
  Stamp stamp;
};

// ---- G1 ----

struct G1Heap {
  VirtualSpace space;
  uint64_t used_bytes = 0;
  uint64_t eden_used_bytes = 0, survivor_used_bytes = 0;
  uint32_t eden_regions = 0, eden_target_regions = 0;
  uint32_t survivor_regions = 0, survivor_target_regions = 0;
  uint32_t old_regions = 0, humongous_regions = 0;
};

enum class G1PauseType { kNormal, kConcurrentStart, kPrepareMixed, kMixed };

inline const char* name_of(G1PauseType type) {
  return std::array{"Normal", "Concurrent Start", "Prepare Mixed", "Mixed"}[static_cast<size_t>(type)];
}

struct Evacuation {
  uint32_t cset_regions = 0;
  uint64_t cset_used_before_bytes = 0, cset_used_after_bytes = 0;
  uint32_t allocation_regions = 0;
  uint64_t allocation_used_before_bytes = 0, allocation_used_after_bytes = 0;
  uint64_t copied_bytes = 0;
  uint32_t regions_freed = 0;
};

struct G1Pause : Collection<G1Heap> {
  G1PauseType type = G1PauseType::kNormal;  // needed by `begin`, as is times.reset
  PhaseTimes times;
  Evacuation evacuation;
  CopyFailures failures;  // any at all means that to-space was exhausted
  uint32_t tenuring_threshold = 0;
  AgeTable ages{};
  uint64_t humongous_total = 0, humongous_candidates = 0, humongous_reclaimed = 0;
};

struct G1Full : Collection<G1Heap> {
  uint32_t workers = 1;  // needed by `begin`
  Span mark, prepare, adjust, compact;

  std::array<NamedSpan, 4> phases() const {
    return {{{"Phase 1: Mark live objects", mark},
             {"Phase 2: Prepare for compaction", prepare},
             {"Phase 3: Adjust pointers", adjust},
             {"Phase 4: Compact heap", compact}}};
  }
};

struct G1Cycle : Collection<G1Heap> {
  bool aborted = false;
  uint64_t sum_of_pauses_ns = 0, longest_pause_ns = 0;  // kept by the reporter
};

// kMark holds kMarkFromRoots, kPreclean and the remark pause.
enum class ConcurrentPhase {
  kClearClaimedMarks,
  kScanRootRegions,
  kMark,
  kMarkFromRoots,
  kPreclean,
  kRebuildRememberedSets,
  kCleanupForNextMark,
  kCount
};

inline const char* name_of(ConcurrentPhase phase) {
  return std::array{
      "Concurrent Clear Claimed Marks",  "Concurrent Scan Root Regions", "Concurrent Mark",
      "Concurrent Mark From Roots",      "Concurrent Preclean",          "Concurrent Rebuild Remembered Sets",
      "Concurrent Cleanup for Next Mark"}[static_cast<size_t>(phase)];
}

struct G1CyclePause {
  enum class Kind { kRemark, kCleanup } kind = Kind::kRemark;
  G1Heap before, after;
  Span finalize_marking, reference_processing, unloading;  // of a remark
  Stamp stamp;

  const char* name() const { return kind == Kind::kRemark ? "Pause Remark" : "Pause Cleanup"; }
};

// ---- Parallel ----

struct ObjectSpace {
  uintptr_t start = 0;
  uint64_t used_bytes = 0, capacity_bytes = 0;
};

struct ParallelHeap {
  VirtualSpace old_generation, young_generation;
  ObjectSpace old, eden, from, to;

  // As in HotSpot, the empty survivor space is not counted as capacity.
  uint64_t young_used_bytes() const { return eden.used_bytes + from.used_bytes + to.used_bytes; }
  uint64_t young_capacity_bytes() const { return eden.capacity_bytes + from.capacity_bytes; }
  uint64_t used_bytes() const { return young_used_bytes() + old.used_bytes; }
  uint64_t capacity_bytes() const { return young_capacity_bytes() + old.capacity_bytes; }
};

struct Scavenge : Collection<ParallelHeap> {
  uint32_t tenuring_threshold = 0;
  CopyFailures failures;
};

struct ParallelFull : Collection<ParallelHeap> {
  Span marking, summary, adjust_roots, compaction, post_compact;

  std::array<NamedSpan, 5> phases() const {
    return {{{"Marking Phase", marking},
             {"Summary Phase", summary},
             {"Adjust Roots", adjust_roots},
             {"Compaction Phase", compaction},
             {"Post Compact", post_compact}}};
  }
};

}  // namespace heapstress::kit
