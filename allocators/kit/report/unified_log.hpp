// The log of -Xlog, as JDK 17 writes it.
#pragma once

#include <optional>

#include "allocators/kit/report/log_output.hpp"
#include "allocators/kit/report/log_selection.hpp"
#include "allocators/kit/report/records.hpp"
#include "allocators/kit/runtime/string_dedup.hpp"

namespace heapstress::kit {

// What lasts from one line of the unified log to the next. The widths change only within an Entry.
struct UnifiedOutput {
  LogOutput& output;
  LogSelection selection;
  size_t level_width = 0, tags_width = 0;  // each column is as wide as its widest value so far
};

struct Occupancy {
  uint64_t used_bytes = 0, capacity_bytes = 0;
};

std::string space_change(Occupancy before, Occupancy after);
inline std::string full_title(const char* cause) { return fmt::format("Pause Full ({})", cause); }

// Lines that are written together. Those that were not selected cost no formatting.
class UnifiedLines {
 public:
  UnifiedLines(UnifiedOutput& log, std::optional<uint32_t> gc_id, uint64_t time_ns)
      : log_(log), entry_(log.output), gc_id_(gc_id), time_ns_(time_ns) {}

  bool shows(LogTags tags, LogLevel level = LogLevel::kInfo) const {
    return log_.selection.shows(tags, level);
  }

  template <class... Args>
  void add(LogLevel level, LogTags tags, fmt::format_string<Args...> format, Args&&... args) {
    if (shows(tags, level)) add_line(level, tags, fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void info(LogTags tags, fmt::format_string<Args...> format, Args&&... args) {
    add(LogLevel::kInfo, tags, format, std::forward<Args>(args)...);
  }

  // The closing lines of a collection, in their order.
  void add_full_phases(std::span<const NamedSpan> phases, const Stamp& stamp);
  void add_metaspace(const Stamp& stamp);
  void add_summary(std::string_view title, const Stamp& stamp, uint64_t used_before_bytes, Occupancy after);

 private:
  void add_line(LogLevel level, LogTags tags, std::string_view message);

  UnifiedOutput& log_;
  LogOutput::Entry entry_;
  std::optional<uint32_t> gc_id_;
  uint64_t time_ns_;
};

class UnifiedLog {
 public:
  UnifiedLog(LogOutput& output, const LogSelection& selection) : log_{output, selection} {}

  bool shows_cpu_times() const { return log_.selection.shows(LogTags::kCpu); }

  void configuration(const char* collector, const Configuration& configuration);
  void code_heap_full(const char* heap_name, const char* size_flag);
  void deduplicated(const DedupResult& result, const DedupResult& totals, Span time);

  UnifiedLines lines(std::optional<uint32_t> gc_id, uint64_t time_ns) { return {log_, gc_id, time_ns}; }
  UnifiedLines at_start(const Stamp& stamp) { return lines(stamp.id, stamp.time.start_ns); }
  UnifiedLines at_end(const Stamp& stamp) { return lines(stamp.id, stamp.time.end_ns()); }

 private:
  UnifiedOutput log_;
};

}  // namespace heapstress::kit
