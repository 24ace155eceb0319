#pragma once

#include <string>

#include "allocators/kit/report/log/log_output.hpp"
#include "allocators/kit/report/records.hpp"
#include "allocators/kit/runtime/options.hpp"
#include "allocators/kit/runtime/string_dedup.hpp"

namespace heapstress::kit {

// The log of -XX:+PrintGC, -XX:+PrintGCDetails and -XX:G1LogLevel, as JDK 8 writes it.
class Jdk8Log {
 public:
  enum class Level { kNone, kFine, kFiner, kFinest };

  Jdk8Log(LogOutput& output, const Options& options);

  bool is_on() const { return level_ != Level::kNone; }
  bool has_details() const { return level_ >= Level::kFiner; }

  void write(const G1Pause& pause, uint64_t region_bytes);
  void write(const G1Full& full, uint64_t region_bytes);
  void write(const G1CyclePause& pause);
  void write(const Scavenge& scavenge);
  void write(const ParallelFull& full);
  void phase_started(ConcurrentPhase phase);
  void phase_ended(ConcurrentPhase phase, Span time);
  void cycle_aborted() { concurrent_line("mark-abort"); }
  void deduplicated(const DedupResult& result, const DedupResult& totals, Span time);

 private:
  std::string time_stamp(uint64_t time_ns) const;
  void concurrent_line(std::string_view text);
  void end_parallel_line(std::string& text, const Stamp& stamp) const;

  LogOutput& output_;
  Level level_;
  bool has_time_stamps_;
  bool deduplicates_;
};

}  // namespace heapstress::kit
