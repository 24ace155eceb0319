#pragma once

#include "allocators/kit/report/reporter.hpp"
#include "tests/unit/allocators/kit/fakes.hpp"

namespace heapstress::kit {

inline constexpr hs_option kPauseGoalOption[] = {{"MaxGCPauseMillis", HS_OPTION_NUMBER, ""}};
inline constexpr Configuration kConfiguration{
    .parallel_threads = 2, .pause_target_ms = 75, .pause_interval_ms = 150, .region_bytes = kMiB};

template <class AnyReporter>
struct ReporterFixture : RuntimeHooks {
  explicit ReporterFixture(std::initializer_list<Flag> given)
      : flags({Runtime::options(), Reporter::options(), kPauseGoalOption}, given) {}

  void collect_for_metadata(hs_thread*, MetadataNeed, uint64_t) override {}

  // Returns what it added to the log.
  template <class Record>
  std::string report(Record record, uint64_t duration_ns) {
    host.log.clear();
    reporter.begin(record);
    host.clock_ns += duration_ns;
    reporter.end(record);
    return host.log;
  }

  FakeHost host;
  FakeFlags flags;
  Runtime runtime{host.abi, flags.options(), *this};
  AnyReporter reporter{host.abi, flags.options(), runtime, kConfiguration};
};
}  // namespace heapstress::kit
