#include "allocators/kit/report/log/unified_lines.hpp"

#include <algorithm>

#include "allocators/kit/report/log/append.hpp"

namespace heapstress::kit {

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

}  // namespace heapstress::kit
