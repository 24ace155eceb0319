#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// One parser for GC logs, ours and HotSpot's, in the format of JDK 8 and in the unified one.
namespace heapstress {

struct LogRow {
  std::string label;   // whole, without " (ms)": "Non-Young Free CSet"
  std::string values;  // what follows it, with a second line if the row has one

  // The number after "`name`:", as for "Sum" or "Max". Without a name, the first number.
  std::optional<double> number(std::string_view name = {}) const;
};

enum class LogFormat { kJdk8, kUnified };
enum class PauseKind { kYoung, kMixed, kFull, kRemark, kCleanup };

// A pause, or a whole cycle of ZGC or Shenandoah with all its pauses.
struct LogPause {
  LogFormat format = LogFormat::kUnified;
  PauseKind kind = PauseKind::kYoung;
  bool is_g1_evacuation = false;
  bool to_space_exhausted = false;
  std::string cause;
  double millis = 0;
  uint64_t line = 0;  // of its summary, from 1
  std::vector<LogRow> rows;

  std::optional<uint64_t> id;
  std::string collector;      // of such a cycle, as its event would name it: "ZGC Minor"
  double longest_millis = 0;  // of its pauses
  double elapsed_millis = 0;  // of such a cycle, if the log gives it
  // An uptime or a date. JDK 8 logs the start, and the unified format the end.
  std::optional<double> logged_at_millis;
  uint64_t used_before_bytes = 0, used_after_bytes = 0, capacity_bytes = 0;  // zero if not logged

  // The first row with exactly this label, or null.
  const LogRow* find(std::string_view label) const;
};

// Lines that belong to no pause are passed over, whatever they hold. Keeps only a few pauses in memory.
class GcLogParser {
 public:
  explicit GcLogParser(std::function<void(const LogPause&)> on_pause) : on_pause_(std::move(on_pause)) {}

  // A pause is passed on once the next has begun, or by finish.
  void add_line(std::string_view line);
  void finish();

 private:
  void add_unified_line(uint64_t id, std::string_view text);
  void add_shenandoah_line(uint64_t id, std::string_view text);
  void add_jdk8_line(std::string_view line);
  bool start_jdk8_pause(std::string_view text);
  void replace_last(LogPause pause);

  const std::function<void(const LogPause&)> on_pause_;
  uint64_t line_ = 0;
  std::string_view time_stamps_;  // of the line being read
  bool is_shenandoah_ = false;
  std::map<uint64_t, LogPause> open_;  // by id: rows that await their summary
  std::unique_ptr<LogPause> last_;     // has its summary, and may get more rows
};

std::vector<LogPause> parse_gc_log(const std::string& log);

}  // namespace heapstress
