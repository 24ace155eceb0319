// What G1 tells its reporter.
#pragma once

#include "allocators/g1/report/phase_times.hpp"

namespace heapstress::g1 {

namespace cause {
inline constexpr const char* kEvacuation = "G1 Evacuation Pause";
inline constexpr const char* kCompaction = "G1 Compaction Pause";
inline constexpr const char* kHumongous = "G1 Humongous Allocation";
inline constexpr const char* kRequestedCycle = "WhiteBox Initiated Concurrent Mark";
}  // namespace cause

struct HeapSummary {
  kit::VirtualSpace space;
  uint64_t used_bytes = 0;
  uint64_t eden_used_bytes = 0, survivor_used_bytes = 0;
  uint32_t eden_regions = 0, eden_target_regions = 0;
  uint32_t survivor_regions = 0, survivor_target_regions = 0;
  uint32_t old_regions = 0, humongous_regions = 0;
};

enum class PauseType { kNormal, kConcurrentStart, kPrepareMixed, kMixed };

inline const char* name_of(PauseType type) {
  return std::array{"Normal", "Concurrent Start", "Prepare Mixed", "Mixed"}[static_cast<size_t>(type)];
}

struct EvacuationSummary {
  uint32_t cset_regions = 0;
  uint64_t cset_used_before_bytes = 0, cset_used_after_bytes = 0;
  uint32_t allocation_regions = 0;
  uint64_t allocation_used_before_bytes = 0, allocation_used_after_bytes = 0;
  uint64_t copied_bytes = 0;
  uint32_t regions_freed = 0;
};

struct PauseRecord : kit::Collection<HeapSummary> {
  PauseType type = PauseType::kNormal;  // needed by `begin`
  PhaseTimes times;
  EvacuationSummary evacuation;
  kit::CopyFailures failures;  // any at all means that to-space was exhausted
  uint32_t tenuring_threshold = 0;
  kit::AgeTable ages{};
  uint64_t humongous_total = 0, humongous_candidates = 0, humongous_reclaimed = 0;
};

struct FullRecord : kit::Collection<HeapSummary> {
  kit::Span mark, prepare, adjust, compact;

  std::array<kit::NamedSpan, 4> phases() const {
    return {{{"Phase 1: Mark live objects", mark},
             {"Phase 2: Prepare for compaction", prepare},
             {"Phase 3: Adjust pointers", adjust},
             {"Phase 4: Compact heap", compact}}};
  }
};

struct CycleRecord : kit::Collection<HeapSummary> {
  bool aborted = false;
  std::vector<size_t> marked_bytes_by_worker;  // from remark on
  uint64_t mark_stack_locks = 0;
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

struct CyclePauseRecord {
  enum class Kind { kRemark, kCleanup } kind = Kind::kRemark;
  HeapSummary before, after;
  kit::Span finalize_marking, reference_processing, unloading;  // of a remark
  kit::Stamp stamp;

  const char* name() const { return kind == Kind::kRemark ? "Pause Remark" : "Pause Cleanup"; }
};

}  // namespace heapstress::g1
