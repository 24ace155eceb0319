#pragma once

#include <fmt/core.h>

#include <optional>

#include "allocators/kit/report/log/log_output.hpp"
#include "allocators/kit/report/log/log_selection.hpp"

namespace heapstress::kit {

// What lasts from one line of the unified log to the next. The widths change only within an Entry.
struct UnifiedOutput {
  LogOutput& output;
  LogSelection selection;
  size_t level_width = 0, tags_width = 0;  // each column is as wide as its widest value so far
};

// Lines that are written together. Those that were not selected cost no formatting.
class UnifiedLines {
 public:
  UnifiedLines(UnifiedOutput& log, std::optional<uint32_t> gc_id, uint64_t time_ns)
      : log_(log), entry_(log.output), gc_id_(gc_id), time_ns_(time_ns) {}

  void set_time(uint64_t time_ns) { time_ns_ = time_ns; }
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

 private:
  void add_line(LogLevel level, LogTags tags, std::string_view message);

  UnifiedOutput& log_;
  LogOutput::Entry entry_;
  std::optional<uint32_t> gc_id_;
  uint64_t time_ns_;
};

}  // namespace heapstress::kit
