#pragma once

#include "allocators/kit/report/reporter.hpp"
#include "allocators/kit/runtime/event_type.hpp"

namespace heapstress::kit {

// Collections are reported with the world stopped.
class ParallelReporter : public Reporter {
 public:
  // Announces the configuration. Throws OptionError for a log that cannot be written.
  ParallelReporter(const hs_host& host, const Options& options, Runtime& runtime,
                   const Configuration& configuration);

  void begin(Scavenge& scavenge);
  void end(Scavenge& scavenge);
  void begin(ParallelFull& full);
  void end(ParallelFull& full);

 private:
  void announce_start(Collection<ParallelHeap>& collection);
  void announce_outcome(const Collection<ParallelHeap>& collection) const;

  EventType heap_summary_{host_, "jdk.PSHeapSummary"};
  EventType promotion_failed_{host_, "jdk.PromotionFailed"};
};

}  // namespace heapstress::kit
