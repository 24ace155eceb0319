#pragma once

#include "allocators/kit/report/records.hpp"
#include "allocators/kit/runtime/event_type.hpp"

// The five fields of a VirtualSpace. A macro, because the names of fields must be literals.
#define HS_VIRTUAL_SPACE_FIELDS(name, space)                                                                 \
  field(name ".start", (space).start), field(name ".committedEnd", (space).start + (space).committed_bytes), \
      field(name ".committedSize", (space).committed_bytes),                                                 \
      field(name ".reservedEnd", (space).start + (space).reserved_bytes),                                    \
      field(name ".reservedSize", (space).reserved_bytes)

#define HS_COPY_FAILED_FIELDS(name, failures)                                                            \
  field(name ".objectCount", (failures).object_count), field(name ".firstSize", (failures).first_bytes), \
      field(name ".smallestSize", (failures).smallest_bytes),                                            \
      field(name ".totalSize", (failures).total_bytes)

namespace heapstress::kit {

enum class When { kBefore, kAfter };
inline const char* name_of(When when) { return when == When::kBefore ? "Before GC" : "After GC"; }

// The events that every collector with a Reporter announces.
class CommonEvents {
 public:
  explicit CommonEvents(const hs_host& host) : host_(host) {}

  void configuration(const Configuration& configuration, const Collectors& collectors) const;
  void allocation_requiring_gc(uint32_t id, uint64_t bytes) const;
  void allocation_outside_tlab(uint64_t bytes) const;

  void summaries(const Stamp& stamp, When when, const VirtualSpace& heap, uint64_t used_bytes) const;
  void references(const Stamp& stamp, const ReferenceCounts& counts) const;
  void pause(const Stamp& stamp, const char* name) const;
  void full_phases(const Stamp& stamp, std::span<const NamedSpan> phases) const;
  // These end a collection. One that is a single pause has announced that with `pause`.
  void young_collection(const Stamp& stamp, const char* name, const char* cause,
                        uint32_t tenuring_threshold) const;
  void old_collection(const Stamp& stamp, const char* name, const char* cause, uint64_t sum_of_pauses_ns,
                      uint64_t longest_pause_ns) const;

 private:
  void collection(const Stamp& stamp, const char* name, const char* cause, uint64_t sum_of_pauses_ns,
                  uint64_t longest_pause_ns) const;

  const hs_host& host_;
  EventType requiring_gc_{host_, "jdk.AllocationRequiringGC"};
  EventType outside_tlab_{host_, "jdk.ObjectAllocationOutsideTLAB"};
  EventType heap_summary_{host_, "jdk.GCHeapSummary"};
  EventType metaspace_summary_{host_, "jdk.MetaspaceSummary"};
  EventType reference_statistics_{host_, "jdk.GCReferenceStatistics"};
  EventType pause_{host_, "jdk.GCPhasePause"};
  EventType pause_level1_{host_, "jdk.GCPhasePauseLevel1"};
  EventType young_collection_{host_, "jdk.YoungGarbageCollection"};
  EventType old_collection_{host_, "jdk.OldGarbageCollection"};
  EventType collection_{host_, "jdk.GarbageCollection"};
};

inline void emit_over(const EventType& type, const Span& span, std::initializer_list<hs_field> fields) {
  type.emit(span.start_ns, span.duration_ns, fields);
}

}  // namespace heapstress::kit
