#pragma once

#include "allocators/kit/report/events/common_events.hpp"

namespace heapstress::kit {

class G1Events {
 public:
  G1Events(const hs_host& host, const CommonEvents& common, uint64_t region_bytes)
      : host_(host), common_(common), region_bytes_(region_bytes) {}

  void before(const Collection<G1Heap>& collection) const { summaries(collection, When::kBefore); }
  void after(const G1Pause& pause) const;
  void after(const G1Full& full) const;
  void after(const G1Cycle& cycle) const;
  void concurrent_phase(uint32_t id, ConcurrentPhase phase, Span time) const;
  void mmu(uint32_t id, uint64_t gc_time_ns, const Configuration& configuration) const;
  void region_changed(uint32_t index, const char* from, const char* to, uintptr_t start,
                      uint64_t used_bytes) const;

 private:
  void summaries(const Collection<G1Heap>& collection, When when) const;
  void parallel_phases(const G1Pause& pause) const;
  void evacuation(const G1Pause& pause) const;
  void ages(uint32_t id, const AgeTable& table) const;

  const hs_host& host_;
  const CommonEvents& common_;
  uint64_t region_bytes_;
  EventType heap_summary_{host_, "jdk.G1HeapSummary"};
  EventType collection_{host_, "jdk.G1GarbageCollection"};
  EventType parallel_phase_{host_, "jdk.GCPhaseParallel"};
  EventType concurrent_phase_{host_, "jdk.GCPhaseConcurrent"};
  EventType evacuation_{host_, "jdk.EvacuationInformation"};
  EventType evacuation_failed_{host_, "jdk.EvacuationFailed"};
  EventType tenuring_{host_, "jdk.TenuringDistribution"};
  EventType mmu_{host_, "jdk.G1MMU"};
  EventType region_change_{host_, "jdk.G1HeapRegionTypeChange"};
};

}  // namespace heapstress::kit
