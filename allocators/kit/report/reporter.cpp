#include "allocators/kit/report/reporter.hpp"

#include <sys/resource.h>

#include "allocators/kit/report/common_events.hpp"
#include "allocators/kit/report/jdk8_log.hpp"
#include "allocators/kit/report/unified_log.hpp"

namespace heapstress::kit {
namespace {

constexpr hs_option kLogOptions[] = {
    {"Xlog", HS_OPTION_TEXT, "the unified log of JDK 17, as -Xlog:gc* or -Xlog:gc+phases=debug (gc)"},
    {"PrintGC", HS_OPTION_SWITCH, "one line for each collection, in JDK 8's format"},
    {"PrintGCDetails", HS_OPTION_SWITCH, "the phases and spaces of each collection, in JDK 8's format"},
    {"PrintGCTimeStamps", HS_OPTION_SWITCH, "start each entry of JDK 8's format with the uptime"},
    {"G1LogLevel", HS_OPTION_TEXT, "detail in JDK 8's format: none, fine, finer or finest"}};

LogSelection select_unified_log(const Options& options, bool writes_jdk8_log) {
  LogSelection selection;
  selection.apply(options.text("Xlog", writes_jdk8_log ? "disable" : "gc"));
  return selection;
}

uint64_t timeval_ns(const timeval& time) {
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_usec * 1000;
}

}  // namespace

std::span<const hs_option> Reporter::options() { return kLogOptions; }

Reporter::Reporter(const hs_host& host, const Options& options, Runtime& runtime,
                   const Configuration& configuration, Collectors collectors)
    : host_(host),
      runtime_(runtime),
      configuration_(configuration),
      output_(std::make_unique<LogOutput>(host)),
      jdk8_log_(std::make_unique<Jdk8Log>(*output_, options)),
      unified_log_(std::make_unique<UnifiedLog>(*output_, select_unified_log(options, jdk8_log_->is_on()))),
      common_events_(std::make_unique<CommonEvents>(host)),
      collectors_(collectors) {
  unified_log_->configuration(collectors.family, configuration);
  common_events_->configuration(configuration_, collectors_);
  runtime.code_cache.on_first_full([this](const char* heap_name, const char* size_flag) {
    unified_log_->code_heap_full(heap_name, size_flag);
  });
}

Reporter::~Reporter() {
  runtime_.code_cache.on_first_full(nullptr);
  common_events_->configuration(configuration_, collectors_);
}

void Reporter::allocation_requires_gc(uint64_t bytes) {
  common_events_->allocation_requiring_gc(next_id_.load(std::memory_order_relaxed), bytes);
}

void Reporter::allocation_outside_tlab(uint64_t bytes) { common_events_->allocation_outside_tlab(bytes); }

void Reporter::deduplicated(const DedupResult& result, Span time) {
  dedup_totals_.inspected_bytes += result.inspected_bytes;
  dedup_totals_.shared_bytes += result.shared_bytes;
  jdk8_log_->deduplicated(result, dedup_totals_, time);
  unified_log_->deduplicated(result, dedup_totals_, time);
}

void Reporter::open(Stamp& stamp, uint32_t id) const {
  stamp = {.id = id,
           .time = {host_.now_ns(), 0},
           .cpu = cpu_times(),
           .metaspace_before = runtime_.metaspace.usage()};
}

void Reporter::close(Stamp& stamp) const {
  stamp.time.duration_ns = host_.now_ns() - stamp.time.start_ns;
  const CpuTimes cpu = cpu_times();
  stamp.cpu = {cpu.user_ns - stamp.cpu.user_ns, cpu.system_ns - stamp.cpu.system_ns};
  stamp.metaspace_after = runtime_.metaspace.usage();
}

// It takes a system call that visits every thread, so it is left out unless a log shows it.
CpuTimes Reporter::cpu_times() const {
  if (!jdk8_log_->has_details() && !unified_log_->shows_cpu_times()) return {};
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return {timeval_ns(usage.ru_utime), timeval_ns(usage.ru_stime)};
}

}  // namespace heapstress::kit
