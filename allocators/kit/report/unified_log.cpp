#include "allocators/kit/report/unified_log.hpp"

#include <algorithm>

namespace heapstress::kit {

std::string space_change(Occupancy before, Occupancy after) {
  return fmt::format("{}K({}K)->{}K({}K)", in_kibibytes(before.used_bytes),
                     in_kibibytes(before.capacity_bytes), in_kibibytes(after.used_bytes),
                     in_kibibytes(after.capacity_bytes));
}

void UnifiedLines::add_line(LogLevel level, LogTags tags, std::string_view message) {
  std::string& text = entry_.text();
  const size_t line_start = text.size();
  const auto add_column = [&](std::string_view value, size_t& width) {
    width = std::max(width, value.size());
    append(text, "[{:{}}]", value, width);
  };
  if (log_.selection.shows_uptime) append(text, "[{:.3f}s]", in_seconds(log_.output.uptime_ns(time_ns_)));
  if (log_.selection.shows_level) add_column(name_of(level), log_.level_width);
  if (log_.selection.shows_tags) add_column(name_of(tags), log_.tags_width);
  if (text.size() > line_start) text += ' ';
  if (gc_id_) append(text, "GC({}) ", *gc_id_);
  text.append(message).push_back('\n');
}

void UnifiedLines::add_full_phases(std::span<const NamedSpan> phases, const Stamp& stamp) {
  for (const NamedSpan& phase : phases) {
    time_ns_ = phase.span.start_ns;
    info(LogTags::kPhasesStart, "{}", phase.name);
    time_ns_ = phase.span.end_ns();
    info(LogTags::kPhases, "{} {:.3f}ms", phase.name, in_millis(phase.span.duration_ns));
  }
  time_ns_ = stamp.time.end_ns();
}

void UnifiedLines::add_metaspace(const Stamp& stamp) {
  if (!shows(LogTags::kMetaspace)) return;
  const auto change = [&](MetaspaceSizes MetaspaceUsage::*part) {
    const MetaspaceSizes &before = stamp.metaspace_before.*part, &after = stamp.metaspace_after.*part;
    return space_change({before.used_bytes, before.committed_bytes},
                        {after.used_bytes, after.committed_bytes});
  };
  info(LogTags::kMetaspace, "Metaspace: {} NonClass: {} Class: {}", change(&MetaspaceUsage::total),
       change(&MetaspaceUsage::data), change(&MetaspaceUsage::classes));
}

void UnifiedLines::add_summary(std::string_view title, const Stamp& stamp, uint64_t used_before_bytes,
                               Occupancy after) {
  info(LogTags::kGc, "{} {}M->{}M({}M) {:.3f}ms", title, in_mebibytes(used_before_bytes),
       in_mebibytes(after.used_bytes), in_mebibytes(after.capacity_bytes), in_millis(stamp.time.duration_ns));
  info(LogTags::kCpu, "User={:.2f}s Sys={:.2f}s Real={:.2f}s", in_seconds(stamp.cpu.user_ns),
       in_seconds(stamp.cpu.system_ns), in_seconds(stamp.time.duration_ns));
}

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

}  // namespace heapstress::kit
