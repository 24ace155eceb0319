#include "allocators/parallel/report/reporter.hpp"

#include "allocators/kit/report/common_events.hpp"
#include "allocators/kit/report/jdk8_log.hpp"
#include "allocators/kit/report/unified_log.hpp"

#define HS_OBJECT_SPACE_FIELDS(name, space)                                                        \
  field(name ".start", (space).start), field(name ".end", (space).start + (space).capacity_bytes), \
      field(name ".used", (space).used_bytes), field(name ".size", (space).capacity_bytes)

namespace heapstress::parallel {

using namespace kit;

namespace {

void announce_parallel_heap(const CommonEvents& common, const EventType& spaces,
                            const Collection<HeapSummary>& collection, When when) {
  const HeapSummary& heap = when == When::kBefore ? collection.before : collection.after;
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

std::string young_change(const Collection<HeapSummary>& record) {
  return fmt::format("[PSYoungGen: {}]",
                     kibibyte_change(record.before.young_used_bytes(), record.after.young_used_bytes(),
                                     record.after.young_capacity_bytes()));
}

std::string parallel_change(const Collection<HeapSummary>& record) {
  return kibibyte_change(record.before.used_bytes(), record.after.used_bytes(),
                         record.after.capacity_bytes());
}

std::string title_of(const ScavengeRecord& scavenge) {
  return fmt::format("Pause Young ({})", scavenge.cause);
}

void add_outcome(UnifiedLines& lines, std::string_view title, const Collection<HeapSummary>& record) {
  const HeapSummary &before = record.before, &after = record.after;
  const auto change = [](const ObjectSpace& from, const ObjectSpace& to) {
    return space_change({from.used_bytes, from.capacity_bytes}, {to.used_bytes, to.capacity_bytes});
  };
  if (lines.shows(LogTags::kHeap)) {
    lines.info(LogTags::kHeap, "PSYoungGen: {} Eden: {} From: {}",
               space_change({before.young_used_bytes(), before.young_capacity_bytes()},
                            {after.young_used_bytes(), after.young_capacity_bytes()}),
               change(before.eden, after.eden), change(before.from, after.from));
    lines.info(LogTags::kHeap, "ParOldGen: {}", change(before.old, after.old));
  }
  lines.add_metaspace(record.stamp);
  lines.add_summary(title, record.stamp, before.used_bytes(), {after.used_bytes(), after.capacity_bytes()});
}

}  // namespace

Reporter::Reporter(const hs_host& host, const Options& options, Runtime& runtime,
                   const Configuration& configuration)
    : kit::Reporter(host, options, runtime, configuration,
                    {"Parallel", "ParallelScavenge", "ParallelOld", configuration.pause_target_ms != 0}) {}

void Reporter::begin(ScavengeRecord& scavenge) {
  announce_start(scavenge);
  UnifiedLines lines = unified_log_->at_start(scavenge.stamp);
  if (lines.shows(LogTags::kStart)) lines.info(LogTags::kStart, "{}", title_of(scavenge));
}

void Reporter::end(ScavengeRecord& scavenge) {
  close(scavenge.stamp);
  const bool failed = scavenge.failures.object_count > 0;
  if (failed) {
    promotion_failed_.emit(
        {field("gcId", scavenge.stamp.id), HS_COPY_FAILED_FIELDS("promotionFailed", scavenge.failures)});
  }
  announce_outcome(scavenge);
  common_events_->young_collection(scavenge.stamp, "ParallelScavenge", scavenge.cause,
                                   scavenge.tenuring_threshold);
  if (jdk8_log_->is_on()) {
    write_jdk8(scavenge, fmt::format("[GC ({}) {}{} {}", scavenge.cause, failed ? "--" : "",
                                     jdk8_log_->has_details() ? young_change(scavenge) : "",
                                     parallel_change(scavenge)));
  }
  UnifiedLines lines = unified_log_->at_end(scavenge.stamp);
  if (failed) lines.info(LogTags::kPromotion, "Promotion failed");
  add_outcome(lines, title_of(scavenge), scavenge);
}

void Reporter::begin(FullRecord& full) {
  announce_start(full);
  unified_log_->at_start(full.stamp).info(LogTags::kStart, "{}", full_title(full.cause));
}

void Reporter::end(FullRecord& full) {
  close(full.stamp);
  common_events_->full_phases(full.stamp, full.phases());
  announce_outcome(full);
  const uint64_t pause_ns = full.stamp.time.duration_ns;
  common_events_->old_collection(full.stamp, "ParallelOld", full.cause, pause_ns, pause_ns);
  if (jdk8_log_->has_details()) {
    write_jdk8(full, fmt::format("[Full GC ({}) {} [ParOldGen: {}] {}{}", full.cause, young_change(full),
                                 kibibyte_change(full.before.old.used_bytes, full.after.old.used_bytes,
                                                 full.after.old.capacity_bytes),
                                 parallel_change(full), metaspace_change(full.stamp)));
  } else {
    write_jdk8(full, fmt::format("[Full GC ({})  {}", full.cause, parallel_change(full)));
  }
  UnifiedLines lines = unified_log_->at_end(full.stamp);
  lines.add_full_phases(full.phases(), full.stamp);
  add_outcome(lines, full_title(full.cause), full);
}

void Reporter::write_jdk8(const Collection<HeapSummary>& collection, std::string text) {
  const Stamp& stamp = collection.stamp;
  append(text, ", {}]{}", secs(stamp.time), jdk8_log_->has_details() ? cpu_line(stamp) : "\n");
  jdk8_log_->write(stamp.time.start_ns, text);
}

void Reporter::announce_start(Collection<HeapSummary>& collection) {
  open(collection.stamp, take_id());
  announce_parallel_heap(*common_events_, heap_summary_, collection, When::kBefore);
}

void Reporter::announce_outcome(const Collection<HeapSummary>& collection) const {
  common_events_->references(collection.stamp, collection.references);
  announce_parallel_heap(*common_events_, heap_summary_, collection, When::kAfter);
  common_events_->pause(collection.stamp, "GC Pause");
}

}  // namespace heapstress::parallel
