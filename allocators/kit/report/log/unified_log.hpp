#pragma once

#include "allocators/kit/report/log/unified_lines.hpp"
#include "allocators/kit/report/records.hpp"
#include "allocators/kit/runtime/string_dedup.hpp"

namespace heapstress::kit {

// The log of -Xlog, as JDK 17 writes it.
class UnifiedLog {
 public:
  UnifiedLog(LogOutput& output, const LogSelection& selection) : log_{output, selection} {}

  bool shows_cpu_times() const { return log_.selection.shows(LogTags::kCpu); }

  void configuration(const char* collector, const Configuration& configuration);
  void code_heap_full(const char* heap_name, const char* size_flag);
  void deduplicated(const DedupResult& result, const DedupResult& totals, Span time);

  void started(const G1Pause& pause, uint32_t all_workers);
  void ended(const G1Pause& pause);
  void started(const G1Full& full, uint32_t all_workers);
  void ended(const G1Full& full);
  void started(const G1Cycle& cycle);
  void ended(const G1Cycle& cycle);
  void started(const G1CyclePause& pause);
  void ended(const G1CyclePause& pause);
  void phase_started(uint32_t id, ConcurrentPhase phase, uint64_t time_ns, uint32_t workers);
  void phase_ended(uint32_t id, ConcurrentPhase phase, Span time);
  void mmu(const Stamp& stamp, uint64_t gc_time_ns, const Configuration& configuration);

  void started(const Scavenge& scavenge);
  void ended(const Scavenge& scavenge);
  void started(const ParallelFull& full);
  void ended(const ParallelFull& full);

 private:
  UnifiedLines at_start(const Stamp& stamp) { return {log_, stamp.id, stamp.time.start_ns}; }
  UnifiedLines at_end(const Stamp& stamp) { return {log_, stamp.id, stamp.time.end_ns()}; }

  UnifiedOutput log_;
};

}  // namespace heapstress::kit
