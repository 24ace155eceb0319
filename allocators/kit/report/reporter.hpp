#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "allocators/kit/report/records.hpp"
#include "allocators/kit/runtime/runtime.hpp"

namespace heapstress::kit {

class CommonEvents;
class Jdk8Log;
class LogOutput;
class UnifiedLog;

// What the collectors' reporters share. Each turns records into events and log text.
class Reporter {
 public:
  // The flags that choose a log.
  static std::span<const hs_option> options();

  // Both on the allocating thread, whose stack the event takes.
  void allocation_requires_gc(uint64_t bytes);
  void allocation_outside_tlab(uint64_t bytes);
  // After a run of StringDedup::deduplicate, from one thread at a time.
  void deduplicated(const DedupResult& result, Span time);

 protected:
  // Both announce the configuration, as a JVM does at either end of a recording.
  Reporter(const hs_host& host, const Options& options, Runtime& runtime, const Configuration& configuration,
           Collectors collectors);
  ~Reporter();

  uint32_t take_id() { return next_id_.fetch_add(1, std::memory_order_relaxed); }
  void open(Stamp& stamp, uint32_t id) const;
  void close(Stamp& stamp) const;

  const hs_host& host_;
  Runtime& runtime_;
  const Configuration configuration_;
  std::unique_ptr<LogOutput> output_;
  std::unique_ptr<Jdk8Log> jdk8_log_;
  std::unique_ptr<UnifiedLog> unified_log_;
  std::unique_ptr<CommonEvents> common_events_;

 private:
  CpuTimes cpu_times() const;

  const Collectors collectors_;
  std::atomic<uint32_t> next_id_{0};
  DedupResult dedup_totals_;
};

}  // namespace heapstress::kit
