#pragma once

#include "allocators/kit/report/reporter.hpp"
#include "allocators/kit/runtime/event_type.hpp"

namespace heapstress::parallel {

struct ObjectSpace {
  uintptr_t start = 0;
  uint64_t used_bytes = 0, capacity_bytes = 0;
};

struct HeapSummary {
  kit::VirtualSpace old_generation, young_generation;
  ObjectSpace old, eden, from, to;

  // As in HotSpot, the empty survivor space is not counted as capacity.
  uint64_t young_used_bytes() const { return eden.used_bytes + from.used_bytes + to.used_bytes; }
  uint64_t young_capacity_bytes() const { return eden.capacity_bytes + from.capacity_bytes; }
  uint64_t used_bytes() const { return young_used_bytes() + old.used_bytes; }
  uint64_t capacity_bytes() const { return young_capacity_bytes() + old.capacity_bytes; }
};

struct ScavengeRecord : kit::Collection<HeapSummary> {
  uint32_t tenuring_threshold = 0;
  kit::CopyFailures failures;
};

struct FullRecord : kit::Collection<HeapSummary> {
  kit::Span marking, summary, adjust_roots, compaction, post_compact;

  std::array<kit::NamedSpan, 5> phases() const {
    return {{{"Marking Phase", marking},
             {"Summary Phase", summary},
             {"Adjust Roots", adjust_roots},
             {"Compaction Phase", compaction},
             {"Post Compact", post_compact}}};
  }
};

// Collections are reported with the world stopped.
class Reporter : public kit::Reporter {
 public:
  // Announces the configuration. Throws OptionError for a log that cannot be written.
  Reporter(const hs_host& host, const kit::Options& options, kit::Runtime& runtime,
           const kit::Configuration& configuration);

  void begin(ScavengeRecord& scavenge);
  void end(ScavengeRecord& scavenge);
  void begin(FullRecord& full);
  void end(FullRecord& full);

 private:
  void announce_start(kit::Collection<HeapSummary>& collection);
  void announce_outcome(const kit::Collection<HeapSummary>& collection) const;

  void write_jdk8(const kit::Collection<HeapSummary>& collection, std::string text);

  kit::EventType heap_summary_{host_, "jdk.PSHeapSummary"};
  kit::EventType promotion_failed_{host_, "jdk.PromotionFailed"};
};

}  // namespace heapstress::parallel
