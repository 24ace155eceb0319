// Where the time of one G1 evacuation pause went. The names follow the rows of JDK 8's log.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "allocators/kit/report/records.hpp"

namespace heapstress::g1 {

enum class WorkerPhase {
  kExtRootScan,  // all the time spent on roots, less the copying; its fifteen children follow
  kThreadRoots,
  kStringTableRoots,
  kUniverseRoots,
  kJniHandlesRoots,
  kObjectSynchronizerRoots,
  kFlatProfilerRoots,
  kManagementRoots,
  kSystemDictionaryRoots,
  kCldgRoots,
  kJvmtiRoots,
  kCodeCacheRoots,
  kCmRefProcessorRoots,
  kWaitForStrongCld,
  kWeakCldRoots,
  kSatbFiltering,
  kUpdateRs,
  kScanRs,
  kCodeRootScan,
  kObjectCopy,
  kTermination,
  // These three lie outside Parallel Time.
  kQueueFixup,
  kTableFixup,
  kParallelRedirty,
  kCount
};

enum class WorkerCount {
  kProcessedBuffers,
  kTerminationAttempts,
  kRedirtiedCards,
  kScannedCards,
  kCopiedBytes,
  kCount
};

// "Other" is what these leave of the pause, so it is not recorded.
enum class SerialPhase {
  kParallel,
  kCodeRootFixup,
  kCodeRootPurge,
  kStringDedupFixup,
  kClearCardTable,
  kRecalculateUsed,  // these three make up Evacuation Failure
  kRemoveSelfForwards,
  kRestoreRemSet,
  kChooseCset,
  kRefProc,
  kRefEnq,
  kRedirtyCards,
  kHumongousRegister,
  kHumongousReclaim,
  kYoungFreeCset,  // these two make up Free CSet
  kNonYoungFreeCset,
  // Only the unified log has these, and only if they were recorded.
  kPrepareTlabs,
  kConcatenateDirtyCardLogs,
  kMergeWorkerState,
  kStartNewCset,
  kResizeHeap,
  kCount
};

inline WorkerPhase phase_of(kit::RootKind kind) {
  if (kind == kit::RootKind::kLoaderOwners) return WorkerPhase::kWeakCldRoots;
  return static_cast<WorkerPhase>(static_cast<int>(WorkerPhase::kThreadRoots) + static_cast<int>(kind));
}

// Written by its worker alone.
struct alignas(64) WorkerTimes {
  kit::Span total;  // from GC Worker Start to GC Worker End; unrecorded for a worker that never arrived
  std::array<kit::Span, static_cast<size_t>(WorkerPhase::kCount)> spans{};
  std::array<uint64_t, static_cast<size_t>(WorkerCount::kCount)> counts{};

  kit::Span& operator[](WorkerPhase phase) { return spans[static_cast<size_t>(phase)]; }
  const kit::Span& operator[](WorkerPhase phase) const { return spans[static_cast<size_t>(phase)]; }
  uint64_t& operator[](WorkerCount count) { return counts[static_cast<size_t>(count)]; }
  uint64_t operator[](WorkerCount count) const { return counts[static_cast<size_t>(count)]; }
};

struct PhaseTimes {
  std::vector<WorkerTimes> workers;
  std::array<kit::Span, static_cast<size_t>(SerialPhase::kCount)> serial{};

  void reset(uint32_t worker_count) {
    workers.assign(worker_count, {});
    serial = {};
  }
  kit::Span& operator[](SerialPhase phase) { return serial[static_cast<size_t>(phase)]; }
  const kit::Span& operator[](SerialPhase phase) const { return serial[static_cast<size_t>(phase)]; }
};

}  // namespace heapstress::g1
