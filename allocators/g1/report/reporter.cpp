#include "allocators/g1/report/reporter.hpp"

#include <fmt/ranges.h>

#include "allocators/g1/report/events.hpp"
#include "allocators/g1/report/pause_rows.hpp"

namespace heapstress::g1 {

using namespace kit;

namespace {

// ---- Pieces of JDK 8's log. ----

std::string heap_change(const HeapSummary& before, const HeapSummary& after) {
  return fmt::format("{}->{}({})", whole_size(before.used_bytes), whole_size(after.used_bytes),
                     whole_size(after.space.committed_bytes));
}

std::string detailed_change(const HeapSummary& before, const HeapSummary& after, uint64_t region_bytes) {
  const uint64_t eden_regions = std::max(before.eden_regions, before.eden_target_regions);
  return fmt::format("   [Eden: {}({})->{}({}) Survivors: {}->{} Heap: {}({})->{}({})]",
                     decimal_size(before.eden_used_bytes), decimal_size(eden_regions * region_bytes),
                     decimal_size(after.eden_used_bytes),
                     decimal_size(after.eden_target_regions * region_bytes),
                     decimal_size(before.survivor_used_bytes), decimal_size(after.survivor_used_bytes),
                     decimal_size(before.used_bytes), decimal_size(before.space.committed_bytes),
                     decimal_size(after.used_bytes), decimal_size(after.space.committed_bytes));
}

// Null for the phases that JDK 8 does not show.
const char* jdk8_name_of(ConcurrentPhase phase) {
  if (phase == ConcurrentPhase::kScanRootRegions) return "root-region-scan";
  return phase == ConcurrentPhase::kMarkFromRoots ? "mark" : nullptr;
}

// ---- Pieces of the unified log. ----

std::string title_of(const PauseRecord& pause) {
  return fmt::format("Pause Young ({}) ({})", name_of(pause.type), pause.cause);
}

template <class Record>
void add_summary(UnifiedLines& lines, std::string_view title, const Record& record) {
  lines.add_summary(title, record.stamp, record.before.used_bytes,
                    {record.after.used_bytes, record.after.space.committed_bytes});
}

void add_outcome(UnifiedLines& lines, std::string_view title, const Collection<HeapSummary>& record) {
  const HeapSummary &before = record.before, &after = record.after;
  lines.info(LogTags::kHeap, "Eden regions: {}->{}({})", before.eden_regions, after.eden_regions,
             after.eden_target_regions);
  lines.info(LogTags::kHeap, "Survivor regions: {}->{}({})", before.survivor_regions, after.survivor_regions,
             after.survivor_target_regions);
  lines.info(LogTags::kHeap, "Old regions: {}->{}", before.old_regions, after.old_regions);
  // There is no archive, but log readers expect the line.
  lines.info(LogTags::kHeap, "Archive regions: 0->0");
  lines.info(LogTags::kHeap, "Humongous regions: {}->{}", before.humongous_regions, after.humongous_regions);
  lines.add_metaspace(record.stamp);
  add_summary(lines, title, record);
}

}  // namespace

uint64_t MmuTracker::add_pause(uint64_t start_ns, uint64_t end_ns) {
  pauses_.push_back({start_ns, end_ns});
  total_ns_ += end_ns - start_ns;
  const uint64_t edge_ns = end_ns - std::min(end_ns, window_ns_);
  while (pauses_.front().end_ns < edge_ns) {
    total_ns_ -= pauses_.front().end_ns - pauses_.front().start_ns;
    pauses_.pop_front();
  }
  const uint64_t oldest_ns = pauses_.front().start_ns;
  return total_ns_ - (std::max(edge_ns, oldest_ns) - oldest_ns);
}

Reporter::Reporter(const hs_host& host, const Options& options, Runtime& runtime,
                   const Configuration& configuration)
    : kit::Reporter(host, options, runtime, configuration,
                    {"G1", "G1New", "G1Old", options.is_set("MaxGCPauseMillis")}),
      events_(std::make_unique<Events>(host, *common_events_, configuration.region_bytes)),
      mmu_(configuration.pause_interval_ms * kNanosPerMilli) {}

Reporter::~Reporter() = default;

void Reporter::begin(PauseRecord& pause) {
  open(pause.stamp, take_id());
  events_->before(pause);
  UnifiedLines lines = unified_log_->at_start(pause.stamp);
  if (lines.shows(LogTags::kStart)) lines.info(LogTags::kStart, "{}", title_of(pause));
  lines.info(LogTags::kTask, "Using {0} workers of {0} for evacuation", configuration_.parallel_threads);
}

void Reporter::end(PauseRecord& pause) {
  close(pause.stamp);
  report_mmu(pause.stamp);
  events_->after(pause);
  if (jdk8_log_->is_on()) write_jdk8(pause);
  UnifiedLines lines = unified_log_->at_end(pause.stamp);
  if (pause.failures.object_count > 0) lines.info(LogTags::kGc, "To-space exhausted");
  if (lines.shows(LogTags::kPhases)) add_unified_pause_tree(lines, pause, *output_);
  add_outcome(lines, title_of(pause), pause);
}

void Reporter::begin(FullRecord& full) {
  open(full.stamp, take_id());
  events_->before(full);
  UnifiedLines lines = unified_log_->at_start(full.stamp);
  lines.info(LogTags::kStart, "{}", full_title(full.cause));
  lines.info(LogTags::kTask, "Using {0} workers of {0} for full compaction", configuration_.parallel_threads);
}

void Reporter::end(FullRecord& full) {
  close(full.stamp);
  events_->after(full);
  if (jdk8_log_->is_on()) write_jdk8(full);
  UnifiedLines lines = unified_log_->at_end(full.stamp);
  lines.add_full_phases(full.phases(), full.stamp);
  add_outcome(lines, full_title(full.cause), full);
}

void Reporter::begin(CycleRecord& cycle) {
  open(cycle.stamp, take_id());
  events_->before(cycle);
  unified_log_->at_start(cycle.stamp).info(LogTags::kGc, "Concurrent Mark Cycle");
}

void Reporter::end(CycleRecord& cycle) {
  close(cycle.stamp);
  events_->after(cycle);
  if (cycle.aborted) jdk8_log_->concurrent_line("mark-abort");
  UnifiedLines lines = unified_log_->at_end(cycle.stamp);
  if (cycle.aborted) lines.info(LogTags::kMarking, "Concurrent Mark Abort");
  if (!cycle.marked_bytes_by_worker.empty()) {
    lines.add(kit::LogLevel::kDebug, LogTags::kMarking,
              "Mark stack locks: {}, bytes marked by each worker: {}", cycle.mark_stack_locks,
              fmt::join(cycle.marked_bytes_by_worker, " "));
  }
  lines.info(LogTags::kGc, "Concurrent Mark Cycle {:.3f}ms", in_millis(cycle.stamp.time.duration_ns));
}

void Reporter::begin(const CycleRecord& cycle, ConcurrentPhase phase) {
  const uint64_t now_ns = host_.now_ns();
  phase_start_ns_[static_cast<size_t>(phase)] = now_ns;
  if (const char* name = jdk8_name_of(phase)) jdk8_log_->concurrent_line(fmt::format("{}-start", name));
  UnifiedLines lines = unified_log_->lines(cycle.stamp.id, now_ns);
  lines.info(LogTags::kMarking, "{}", name_of(phase));
  if (phase == ConcurrentPhase::kMarkFromRoots)
    lines.info(LogTags::kTask, "Using {0} workers of {0} for marking", configuration_.concurrent_threads);
}

void Reporter::end(const CycleRecord& cycle, ConcurrentPhase phase) {
  Span time;
  time.add_between(phase_start_ns_[static_cast<size_t>(phase)], host_.now_ns());
  events_->concurrent_phase(cycle.stamp.id, phase, time);
  if (const char* name = jdk8_name_of(phase))
    jdk8_log_->concurrent_line(fmt::format("{}-end, {}", name, secs(time)));
  unified_log_->lines(cycle.stamp.id, time.end_ns())
      .info(LogTags::kMarking, "{} {:.3f}ms", name_of(phase), in_millis(time.duration_ns));
}

void Reporter::begin(const CycleRecord& cycle, CyclePauseRecord& pause) {
  open(pause.stamp, cycle.stamp.id);
  unified_log_->at_start(pause.stamp).info(LogTags::kStart, "{}", pause.name());
}

void Reporter::end(CycleRecord& cycle, CyclePauseRecord& pause) {
  close(pause.stamp);
  cycle.sum_of_pauses_ns += pause.stamp.time.duration_ns;
  cycle.longest_pause_ns = std::max(cycle.longest_pause_ns, pause.stamp.time.duration_ns);
  report_mmu(pause.stamp);
  common_events_->pause(pause.stamp, pause.name());
  if (jdk8_log_->is_on()) write_jdk8(pause);
  UnifiedLines lines = unified_log_->at_end(pause.stamp);
  add_summary(lines, pause.name(), pause);
}

void Reporter::region_changed(uint32_t index, const char* from, const char* to, uintptr_t start,
                              uint64_t used_bytes) {
  events_->region_changed(index, from, to, start, used_bytes);
}

void Reporter::report_mmu(const Stamp& stamp) {
  const uint64_t gc_time_ns = mmu_.add_pause(stamp.time.start_ns, stamp.time.end_ns());
  events_->mmu(stamp.id, gc_time_ns, configuration_);
  const bool violated = gc_time_ns >= configuration_.pause_target_ms * kNanosPerMilli;
  unified_log_->at_end(stamp).add(violated ? LogLevel::kInfo : LogLevel::kDebug, LogTags::kMmu,
                                  "{}: {:.1f}ms ({}.0ms/{}.0ms)", violated ? "MMU target violated" : "MMU",
                                  in_millis(gc_time_ns), configuration_.pause_target_ms,
                                  configuration_.pause_interval_ms);
}

void Reporter::write_jdk8(const PauseRecord& pause) {
  const bool exhausted = pause.failures.object_count > 0;
  std::string text =
      fmt::format("[GC pause ({}) ({})", pause.cause, pause.type == PauseType::kMixed ? "mixed" : "young");
  if (pause.type == PauseType::kConcurrentStart) text += " (initial-mark)";
  if (jdk8_log_->has_details()) {
    append(text, "{}, {}]\n", exhausted ? " (to-space exhausted)" : "", secs(pause.stamp.time));
    append_jdk8_pause_tree(text, pause, *output_, *jdk8_log_);
    append(text, "{}\n{}", detailed_change(pause.before, pause.after, configuration_.region_bytes),
           cpu_line(pause.stamp));
  } else {
    append(text, "{} {}, {}]\n", exhausted ? "--" : "", heap_change(pause.before, pause.after),
           secs(pause.stamp.time));
  }
  jdk8_log_->write(pause.stamp.time.start_ns, text);
}

void Reporter::write_jdk8(const FullRecord& full) {
  std::string text = fmt::format("[Full GC ({})  {}, {}]\n", full.cause, heap_change(full.before, full.after),
                                 secs(full.stamp.time));
  if (jdk8_log_->has_details()) {
    append(text, "{}{}\n{}", detailed_change(full.before, full.after, configuration_.region_bytes),
           metaspace_change(full.stamp), cpu_line(full.stamp));
  }
  jdk8_log_->write(full.stamp.time.start_ns, text);
}

void Reporter::write_jdk8(const CyclePauseRecord& pause) {
  std::string text = pause.kind == CyclePauseRecord::Kind::kCleanup
                         ? "[GC cleanup " + heap_change(pause.before, pause.after)
                         : "[GC remark";
  for (const auto& [name, span] :
       {NamedSpan{"Finalize Marking", pause.finalize_marking},
        NamedSpan{"GC ref-proc", pause.reference_processing}, NamedSpan{"Unloading", pause.unloading}}) {
    if (jdk8_log_->has_details() && span.recorded())
      append(text, " {}[{}, {}]", jdk8_log_->time_stamp(span.start_ns), name, secs(span));
  }
  append(text, ", {}]\n{}", secs(pause.stamp.time), jdk8_log_->has_details() ? cpu_line(pause.stamp) : "");
  jdk8_log_->write(pause.stamp.time.start_ns, text);
}

}  // namespace heapstress::g1
