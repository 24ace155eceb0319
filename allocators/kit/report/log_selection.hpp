#pragma once

#include <array>
#include <string_view>

namespace heapstress::kit {

enum class LogLevel { kTrace, kDebug, kInfo, kWarning, kError, kOff };

// Every set of tags under which we write.
enum class LogTags {
  kGc,
  kStart,
  kInit,
  kTask,
  kPhases,
  kPhasesStart,
  kPhasesTask,
  kHeap,
  kMetaspace,
  kCpu,
  kMarking,
  kMmu,
  kPromotion,
  kStringDedup,
  kCodeCache,
  kCount
};

std::string_view name_of(LogLevel level);
std::string_view name_of(LogTags tags);

// What the -Xlog flags ask for. Without any, it is warnings and errors.
class LogSelection {
 public:
  LogSelection() { levels_.fill(LogLevel::kWarning); }

  // `flags` is what follows each "-Xlog:", joined by spaces. Throws OptionError for what we cannot honour.
  void apply(std::string_view flags);

  bool shows(LogTags tags, LogLevel level = LogLevel::kInfo) const {
    return level >= levels_[static_cast<size_t>(tags)];
  }

  bool shows_uptime = true, shows_level = true, shows_tags = true;

 private:
  void apply_flag(std::string_view flag);
  void apply_selector(std::string_view selector);
  void apply_decorators(std::string_view decorators);

  std::array<LogLevel, static_cast<size_t>(LogTags::kCount)> levels_;
};

}  // namespace heapstress::kit
