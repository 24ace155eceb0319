#pragma once

#include <string>

#include "allocators/kit/report/log_output.hpp"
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

  bool is_finest() const { return level_ == Level::kFinest; }
  bool deduplicates() const { return deduplicates_; }

  // Empty without -XX:+PrintGCTimeStamps.
  std::string time_stamp(uint64_t time_ns) const;
  // One entry, after its time stamp.
  void write(uint64_t time_ns, std::string_view text);
  void concurrent_line(std::string_view text);
  void deduplicated(const DedupResult& result, const DedupResult& totals, Span time);

 private:
  LogOutput& output_;
  Level level_;
  bool has_time_stamps_;
  bool deduplicates_;
};

// The pieces of its entries.
std::string whole_size(uint64_t bytes);
std::string decimal_size(uint64_t bytes);
std::string secs(const Span& time);
std::string kibibyte_change(uint64_t before_bytes, uint64_t after_bytes, uint64_t capacity_bytes);
std::string metaspace_change(const Stamp& stamp);
std::string cpu_line(const Stamp& stamp);

}  // namespace heapstress::kit
