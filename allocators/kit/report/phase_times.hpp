// Where the time of one G1 evacuation pause went. The names follow the rows of JDK 8's log.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "allocators/kit/runtime/roots.hpp"

namespace heapstress::kit {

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

inline WorkerPhase phase_of(RootKind kind) {
  if (kind == RootKind::kLoaderOwners) return WorkerPhase::kWeakCldRoots;
  return static_cast<WorkerPhase>(static_cast<int>(WorkerPhase::kThreadRoots) + static_cast<int>(kind));
}

// Time that may be spent in several stretches.
struct Span {
  uint64_t start_ns = 0;  // of the first stretch; zero if there was none
  uint64_t duration_ns = 0;

  void add(uint64_t stretch_start_ns, uint64_t stretch_ns) {
    if (start_ns == 0) start_ns = stretch_start_ns;
    duration_ns += stretch_ns;
  }
  // Adds the stretch between two readings of the clock.
  void add_between(uint64_t from_ns, uint64_t to_ns) { add(from_ns, to_ns - from_ns); }
  bool recorded() const { return start_ns != 0; }
  uint64_t end_ns() const { return start_ns + duration_ns; }
};

// Adds its own lifetime to a span.
class ScopedSpan {
 public:
  ScopedSpan(const hs_host& host, Span& span) : host_(host), span_(span), start_ns_(host.now_ns()) {}
  ~ScopedSpan() { span_.add_between(start_ns_, host_.now_ns()); }
  ScopedSpan(const ScopedSpan&) = delete;
  ScopedSpan& operator=(const ScopedSpan&) = delete;

 private:
  const hs_host& host_;
  Span& span_;
  uint64_t start_ns_;
};

// Written by its worker alone.
struct alignas(64) WorkerTimes {
  Span total;  // from GC Worker Start to GC Worker End; unrecorded for a worker that never arrived
  std::array<Span, static_cast<size_t>(WorkerPhase::kCount)> spans{};
  std::array<uint64_t, static_cast<size_t>(WorkerCount::kCount)> counts{};

  Span& operator[](WorkerPhase phase) { return spans[static_cast<size_t>(phase)]; }
  const Span& operator[](WorkerPhase phase) const { return spans[static_cast<size_t>(phase)]; }
  uint64_t& operator[](WorkerCount count) { return counts[static_cast<size_t>(count)]; }
  uint64_t operator[](WorkerCount count) const { return counts[static_cast<size_t>(count)]; }
};

struct PhaseTimes {
  std::vector<WorkerTimes> workers;
  std::array<Span, static_cast<size_t>(SerialPhase::kCount)> serial{};

  void reset(uint32_t worker_count) {
    workers.assign(worker_count, {});
    serial = {};
  }
  Span& operator[](SerialPhase phase) { return serial[static_cast<size_t>(phase)]; }
  const Span& operator[](SerialPhase phase) const { return serial[static_cast<size_t>(phase)]; }
};

}  // namespace heapstress::kit
