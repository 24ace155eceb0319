#pragma once

#include "allocators/g1/report/records.hpp"
#include "allocators/kit/report/common_events.hpp"

namespace heapstress::g1 {

class Events {
 public:
  Events(const hs_host& host, const kit::CommonEvents& common, uint64_t region_bytes)
      : host_(host), common_(common), region_bytes_(region_bytes) {}

  void before(const kit::Collection<HeapSummary>& collection) const {
    summaries(collection, kit::When::kBefore);
  }
  void after(const PauseRecord& pause) const;
  void after(const FullRecord& full) const;
  void after(const CycleRecord& cycle) const;
  void concurrent_phase(uint32_t id, ConcurrentPhase phase, kit::Span time) const;
  void mmu(uint32_t id, uint64_t gc_time_ns, const kit::Configuration& configuration) const;
  void region_changed(uint32_t index, const char* from, const char* to, uintptr_t start,
                      uint64_t used_bytes) const;

 private:
  void summaries(const kit::Collection<HeapSummary>& collection, kit::When when) const;
  void parallel_phases(const PauseRecord& pause) const;
  void evacuation(const PauseRecord& pause) const;
  void ages(uint32_t id, const kit::AgeTable& table) const;

  const hs_host& host_;
  const kit::CommonEvents& common_;
  uint64_t region_bytes_;
  kit::EventType heap_summary_{host_, "jdk.G1HeapSummary"};
  kit::EventType collection_{host_, "jdk.G1GarbageCollection"};
  kit::EventType parallel_phase_{host_, "jdk.GCPhaseParallel"};
  kit::EventType concurrent_phase_{host_, "jdk.GCPhaseConcurrent"};
  kit::EventType evacuation_{host_, "jdk.EvacuationInformation"};
  kit::EventType evacuation_failed_{host_, "jdk.EvacuationFailed"};
  kit::EventType tenuring_{host_, "jdk.TenuringDistribution"};
  kit::EventType mmu_{host_, "jdk.G1MMU"};
  kit::EventType region_change_{host_, "jdk.G1HeapRegionTypeChange"};
};

}  // namespace heapstress::g1
