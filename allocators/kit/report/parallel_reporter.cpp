#include "allocators/kit/report/parallel_reporter.hpp"

#include "allocators/kit/report/events/common_events.hpp"
#include "allocators/kit/report/log/jdk8_log.hpp"
#include "allocators/kit/report/log/unified_log.hpp"

#define HS_OBJECT_SPACE_FIELDS(name, space)                                                        \
  field(name ".start", (space).start), field(name ".end", (space).start + (space).capacity_bytes), \
      field(name ".used", (space).used_bytes), field(name ".size", (space).capacity_bytes)

namespace heapstress::kit {
namespace {

void announce_parallel_heap(const CommonEvents& common, const EventType& spaces,
                            const Collection<ParallelHeap>& collection, When when) {
  const ParallelHeap& heap = when == When::kBefore ? collection.before : collection.after;
  const VirtualSpace whole{heap.old_generation.start,
                           heap.old_generation.committed_bytes + heap.young_generation.committed_bytes,
                           heap.old_generation.reserved_bytes + heap.young_generation.reserved_bytes};
  common.summaries(collection.stamp, when, whole, heap.used_bytes());
  spaces.emit({field("gcId", collection.stamp.id), text_field("when", name_of(when)),
               HS_VIRTUAL_SPACE_FIELDS("oldSpace", heap.old_generation),
               HS_OBJECT_SPACE_FIELDS("oldObjectSpace", heap.old),
               HS_VIRTUAL_SPACE_FIELDS("youngSpace", heap.young_generation),
               HS_OBJECT_SPACE_FIELDS("edenSpace", heap.eden), HS_OBJECT_SPACE_FIELDS("fromSpace", heap.from),
               HS_OBJECT_SPACE_FIELDS("toSpace", heap.to)});
}

}  // namespace

ParallelReporter::ParallelReporter(const hs_host& host, const Options& options, Runtime& runtime,
                                   const Configuration& configuration)
    : Reporter(host, options, runtime, configuration,
               {"ParallelScavenge", "ParallelOld", configuration.pause_target_ms != 0}) {
  unified_log_->configuration("Parallel", configuration);
}

void ParallelReporter::begin(Scavenge& scavenge) {
  announce_start(scavenge);
  unified_log_->started(scavenge);
}

void ParallelReporter::end(Scavenge& scavenge) {
  close(scavenge.stamp);
  if (scavenge.failures.object_count > 0) {
    promotion_failed_.emit(
        {field("gcId", scavenge.stamp.id), HS_COPY_FAILED_FIELDS("promotionFailed", scavenge.failures)});
  }
  announce_outcome(scavenge);
  common_events_->young_collection(scavenge.stamp, "ParallelScavenge", scavenge.cause,
                                   scavenge.tenuring_threshold);
  jdk8_log_->write(scavenge);
  unified_log_->ended(scavenge);
}

void ParallelReporter::begin(ParallelFull& full) {
  announce_start(full);
  unified_log_->started(full);
}

void ParallelReporter::end(ParallelFull& full) {
  close(full.stamp);
  common_events_->full_phases(full.stamp, full.phases());
  announce_outcome(full);
  const uint64_t pause_ns = full.stamp.time.duration_ns;
  common_events_->old_collection(full.stamp, "ParallelOld", full.cause, pause_ns, pause_ns);
  jdk8_log_->write(full);
  unified_log_->ended(full);
}

void ParallelReporter::announce_start(Collection<ParallelHeap>& collection) {
  open(collection.stamp, take_id());
  announce_parallel_heap(*common_events_, heap_summary_, collection, When::kBefore);
}

void ParallelReporter::announce_outcome(const Collection<ParallelHeap>& collection) const {
  common_events_->references(collection.stamp, collection.references);
  announce_parallel_heap(*common_events_, heap_summary_, collection, When::kAfter);
  common_events_->pause(collection.stamp, "GC Pause");
}

}  // namespace heapstress::kit
