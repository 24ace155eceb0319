#pragma once

#include <string>
#include <vector>

#include "checkers/logs/gc_log.hpp"

namespace heapstress {

enum class Jdk8Level { kNone, kFine, kFiner, kFinest };
enum class UnifiedLevel { kOff, kInfo, kDebug, kTrace };

// What a case's flags ask of its log.
struct LogLevels {
  Jdk8Level jdk8 = Jdk8Level::kNone;
  // Of the unified log, by tag set.
  UnifiedLevel gc = UnifiedLevel::kOff;
  UnifiedLevel phases = UnifiedLevel::kOff;
  UnifiedLevel heap = UnifiedLevel::kOff;
  UnifiedLevel metaspace = UnifiedLevel::kOff;
  UnifiedLevel cpu = UnifiedLevel::kOff;
  bool deduplicates = false;
};

// A JVM of today has no JDK 8 format, and takes -XX:+PrintGC and -XX:+PrintGCDetails for -Xlog:gc and
// -Xlog:gc*.
LogLevels log_levels_of(const std::vector<std::string>& flags, bool has_jdk8_format = true);

// One line for each label that the pause lacks at its level, or has below it.
[[nodiscard]] std::vector<std::string> find_label_faults(const LogPause& pause, const LogLevels& levels);

}  // namespace heapstress
