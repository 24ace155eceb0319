#include "allocators/kit/report/log/unified_log.hpp"

#include "allocators/kit/report/log/unified_pause_tree.hpp"

namespace heapstress::kit {
namespace {

std::string title_of(const G1Pause& pause) {
  return fmt::format("Pause Young ({}) ({})", name_of(pause.type), pause.cause);
}
std::string title_of(const Scavenge& scavenge) { return fmt::format("Pause Young ({})", scavenge.cause); }
std::string full_title(const char* cause) { return fmt::format("Pause Full ({})", cause); }

struct Occupancy {
  uint64_t used_bytes, capacity_bytes;
};
Occupancy occupancy(const MetaspaceSizes& sizes) { return {sizes.used_bytes, sizes.committed_bytes}; }
Occupancy occupancy(const ObjectSpace& space) { return {space.used_bytes, space.capacity_bytes}; }
Occupancy occupancy(const G1Heap& heap) { return {heap.used_bytes, heap.space.committed_bytes}; }
Occupancy occupancy(const ParallelHeap& heap) { return {heap.used_bytes(), heap.capacity_bytes()}; }
Occupancy occupancy(const Occupancy& given) { return given; }

template <class Space>
std::string space_change(const Space& before, const Space& after) {
  const Occupancy from = occupancy(before);
  const Occupancy to = occupancy(after);
  return fmt::format("{}K({}K)->{}K({}K)", in_kibibytes(from.used_bytes), in_kibibytes(from.capacity_bytes),
                     in_kibibytes(to.used_bytes), in_kibibytes(to.capacity_bytes));
}

void add_metaspace(UnifiedLines& lines, const Stamp& stamp) {
  if (!lines.shows(LogTags::kMetaspace)) return;
  const MetaspaceUsage& before = stamp.metaspace_before;
  const MetaspaceUsage& after = stamp.metaspace_after;
  lines.info(LogTags::kMetaspace, "Metaspace: {} NonClass: {} Class: {}",
             space_change(before.total, after.total), space_change(before.data, after.data),
             space_change(before.classes, after.classes));
}

void add_heap(UnifiedLines& lines, const G1Heap& before, const G1Heap& after) {
  lines.info(LogTags::kHeap, "Eden regions: {}->{}({})", before.eden_regions, after.eden_regions,
             after.eden_target_regions);
  lines.info(LogTags::kHeap, "Survivor regions: {}->{}({})", before.survivor_regions, after.survivor_regions,
             after.survivor_target_regions);
  lines.info(LogTags::kHeap, "Old regions: {}->{}", before.old_regions, after.old_regions);
  // There is no archive, but log readers expect the line.
  lines.info(LogTags::kHeap, "Archive regions: 0->0");
  lines.info(LogTags::kHeap, "Humongous regions: {}->{}", before.humongous_regions, after.humongous_regions);
}

void add_heap(UnifiedLines& lines, const ParallelHeap& before, const ParallelHeap& after) {
  if (!lines.shows(LogTags::kHeap)) return;
  const auto young = [](const ParallelHeap& heap) {
    return Occupancy{heap.young_used_bytes(), heap.young_capacity_bytes()};
  };
  lines.info(LogTags::kHeap, "PSYoungGen: {} Eden: {} From: {}", space_change(young(before), young(after)),
             space_change(before.eden, after.eden), space_change(before.from, after.from));
  lines.info(LogTags::kHeap, "ParOldGen: {}", space_change(before.old, after.old));
}

template <class Record>
void add_summary(UnifiedLines& lines, std::string_view title, const Record& record) {
  const Stamp& stamp = record.stamp;
  const Occupancy after = occupancy(record.after);
  lines.info(LogTags::kGc, "{} {}M->{}M({}M) {:.3f}ms", title,
             in_mebibytes(occupancy(record.before).used_bytes), in_mebibytes(after.used_bytes),
             in_mebibytes(after.capacity_bytes), in_millis(stamp.time.duration_ns));
  lines.info(LogTags::kCpu, "User={:.2f}s Sys={:.2f}s Real={:.2f}s", in_seconds(stamp.cpu.user_ns),
             in_seconds(stamp.cpu.system_ns), in_seconds(stamp.time.duration_ns));
}

template <class Heap>
void add_outcome(UnifiedLines& lines, std::string_view title, const Collection<Heap>& record) {
  add_heap(lines, record.before, record.after);
  add_metaspace(lines, record.stamp);
  add_summary(lines, title, record);
}

template <class Full>
void add_full_collection(UnifiedLines& lines, const Full& full) {
  for (const NamedSpan& phase : full.phases()) {
    lines.set_time(phase.span.start_ns);
    lines.info(LogTags::kPhasesStart, "{}", phase.name);
    lines.set_time(phase.span.end_ns());
    lines.info(LogTags::kPhases, "{} {:.3f}ms", phase.name, in_millis(phase.span.duration_ns));
  }
  lines.set_time(full.stamp.time.end_ns());
  add_outcome(lines, full_title(full.cause), full);
}

}  // namespace

void UnifiedLog::configuration(const char* collector, const Configuration& configuration) {
  UnifiedLines lines(log_, std::nullopt, log_.output.now_ns());
  const auto add_size = [&](const char* label, uint64_t bytes) {
    const bool is_whole = bytes == in_mebibytes(bytes) << 20;
    lines.info(LogTags::kInit, "{}: {}{}", label, is_whole ? in_mebibytes(bytes) : in_kibibytes(bytes),
               is_whole ? 'M' : 'K');
  };
  lines.info(LogTags::kGc, "Using {}", collector);
  if (configuration.region_bytes != 0) add_size("Heap Region Size", configuration.region_bytes);
  add_size("Heap Initial Capacity", configuration.initial_heap_bytes);
  add_size("Heap Max Capacity", configuration.max_heap_bytes);
  lines.info(LogTags::kInit, "Parallel Workers: {}", configuration.parallel_threads);
  if (configuration.concurrent_threads != 0) {
    lines.info(LogTags::kInit, "Concurrent Workers: {}", configuration.concurrent_threads);
  }
}

void UnifiedLog::code_heap_full(const char* heap_name, const char* size_flag) {
  UnifiedLines lines(log_, std::nullopt, log_.output.now_ns());
  lines.add(LogLevel::kWarning, LogTags::kCodeCache, "{} is full. Compiler has been disabled.", heap_name);
  lines.add(LogLevel::kWarning, LogTags::kCodeCache, "Try increasing the code {} size using -XX:{}=",
            std::string_view(heap_name) == "CodeCache" ? "cache" : "heap", size_flag);
}

void UnifiedLog::deduplicated(const DedupResult& result, const DedupResult& totals, Span time) {
  UnifiedLines(log_, std::nullopt, time.end_ns())
      .info(LogTags::kStringDedup,
            "Concurrent String Deduplication {} strings, {}B (deduped), avg {:.1f}%, {:.3f}ms",
            result.inspected_strings, result.shared_bytes, totals.shared_percent(),
            in_millis(time.duration_ns));
}

void UnifiedLog::started(const G1Pause& pause, uint32_t all_workers) {
  UnifiedLines lines = at_start(pause.stamp);
  if (lines.shows(LogTags::kStart)) lines.info(LogTags::kStart, "{}", title_of(pause));
  lines.info(LogTags::kTask, "Using {} workers of {} for evacuation", pause.times.workers.size(),
             all_workers);
}

void UnifiedLog::ended(const G1Pause& pause) {
  UnifiedLines lines = at_end(pause.stamp);
  if (pause.failures.object_count > 0) lines.info(LogTags::kGc, "To-space exhausted");
  if (lines.shows(LogTags::kPhases)) add_unified_pause_tree(lines, pause, log_.output);
  add_outcome(lines, title_of(pause), pause);
}

void UnifiedLog::started(const G1Full& full, uint32_t all_workers) {
  UnifiedLines lines = at_start(full.stamp);
  lines.info(LogTags::kStart, "{}", full_title(full.cause));
  lines.info(LogTags::kTask, "Using {} workers of {} for full compaction", full.workers, all_workers);
}

void UnifiedLog::ended(const G1Full& full) {
  UnifiedLines lines = at_end(full.stamp);
  add_full_collection(lines, full);
}

void UnifiedLog::started(const G1Cycle& cycle) {
  at_start(cycle.stamp).info(LogTags::kGc, "Concurrent Mark Cycle");
}

void UnifiedLog::ended(const G1Cycle& cycle) {
  UnifiedLines lines = at_end(cycle.stamp);
  if (cycle.aborted) lines.info(LogTags::kMarking, "Concurrent Mark Abort");
  lines.info(LogTags::kGc, "Concurrent Mark Cycle {:.3f}ms", in_millis(cycle.stamp.time.duration_ns));
}

void UnifiedLog::started(const G1CyclePause& pause) {
  at_start(pause.stamp).info(LogTags::kStart, "{}", pause.name());
}

void UnifiedLog::ended(const G1CyclePause& pause) {
  UnifiedLines lines = at_end(pause.stamp);
  add_summary(lines, pause.name(), pause);
}

void UnifiedLog::phase_started(uint32_t id, ConcurrentPhase phase, uint64_t time_ns, uint32_t workers) {
  UnifiedLines lines(log_, id, time_ns);
  lines.info(LogTags::kMarking, "{}", name_of(phase));
  if (phase == ConcurrentPhase::kMarkFromRoots)
    lines.info(LogTags::kTask, "Using {0} workers of {0} for marking", workers);
}

void UnifiedLog::phase_ended(uint32_t id, ConcurrentPhase phase, Span time) {
  UnifiedLines(log_, id, time.end_ns())
      .info(LogTags::kMarking, "{} {:.3f}ms", name_of(phase), in_millis(time.duration_ns));
}

void UnifiedLog::mmu(const Stamp& stamp, uint64_t gc_time_ns, const Configuration& configuration) {
  const bool violated = gc_time_ns >= configuration.pause_target_ms * kNanosPerMilli;
  at_end(stamp).add(violated ? LogLevel::kInfo : LogLevel::kDebug, LogTags::kMmu,
                    "{}: {:.1f}ms ({}.0ms/{}.0ms)", violated ? "MMU target violated" : "MMU",
                    in_millis(gc_time_ns), configuration.pause_target_ms, configuration.pause_interval_ms);
}

void UnifiedLog::started(const Scavenge& scavenge) {
  if (log_.selection.shows(LogTags::kStart))
    at_start(scavenge.stamp).info(LogTags::kStart, "{}", title_of(scavenge));
}

void UnifiedLog::ended(const Scavenge& scavenge) {
  UnifiedLines lines = at_end(scavenge.stamp);
  if (scavenge.failures.object_count > 0) lines.info(LogTags::kPromotion, "Promotion failed");
  add_outcome(lines, title_of(scavenge), scavenge);
}

void UnifiedLog::started(const ParallelFull& full) {
  at_start(full.stamp).info(LogTags::kStart, "{}", full_title(full.cause));
}

void UnifiedLog::ended(const ParallelFull& full) {
  UnifiedLines lines = at_end(full.stamp);
  add_full_collection(lines, full);
}

}  // namespace heapstress::kit
