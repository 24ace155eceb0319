#include "allocators/kit/report/g1_reporter.hpp"

#include "allocators/kit/report/events/g1_events.hpp"
#include "allocators/kit/report/log/jdk8_log.hpp"
#include "allocators/kit/report/log/unified_log.hpp"

namespace heapstress::kit {

G1Reporter::G1Reporter(const hs_host& host, const Options& options, Runtime& runtime,
                       const Configuration& configuration)
    : Reporter(host, options, runtime, configuration, {"G1New", "G1Old", options.is_set("MaxGCPauseMillis")}),
      events_(std::make_unique<G1Events>(host, *common_events_, configuration.region_bytes)),
      mmu_(configuration.pause_interval_ms * kNanosPerMilli) {
  unified_log_->configuration("G1", configuration);
}

G1Reporter::~G1Reporter() = default;

void G1Reporter::begin(G1Pause& pause) {
  open(pause.stamp, take_id());
  events_->before(pause);
  unified_log_->started(pause, configuration_.parallel_threads);
}

void G1Reporter::end(G1Pause& pause) {
  close(pause.stamp);
  report_mmu(pause.stamp);
  events_->after(pause);
  jdk8_log_->write(pause, configuration_.region_bytes);
  unified_log_->ended(pause);
}

void G1Reporter::begin(G1Full& full) {
  open(full.stamp, take_id());
  events_->before(full);
  unified_log_->started(full, configuration_.parallel_threads);
}

void G1Reporter::end(G1Full& full) {
  close(full.stamp);
  events_->after(full);
  jdk8_log_->write(full, configuration_.region_bytes);
  unified_log_->ended(full);
}

void G1Reporter::begin(G1Cycle& cycle) {
  open(cycle.stamp, take_id());
  cycle.sum_of_pauses_ns = cycle.longest_pause_ns = 0;
  events_->before(cycle);
  unified_log_->started(cycle);
}

void G1Reporter::end(G1Cycle& cycle) {
  close(cycle.stamp);
  events_->after(cycle);
  if (cycle.aborted) jdk8_log_->cycle_aborted();
  unified_log_->ended(cycle);
}

void G1Reporter::begin(const G1Cycle& cycle, ConcurrentPhase phase) {
  const uint64_t now_ns = host_.now_ns();
  phase_start_ns_[static_cast<size_t>(phase)] = now_ns;
  jdk8_log_->phase_started(phase);
  unified_log_->phase_started(cycle.stamp.id, phase, now_ns, configuration_.concurrent_threads);
}

void G1Reporter::end(const G1Cycle& cycle, ConcurrentPhase phase) {
  Span time;
  time.add_between(phase_start_ns_[static_cast<size_t>(phase)], host_.now_ns());
  events_->concurrent_phase(cycle.stamp.id, phase, time);
  jdk8_log_->phase_ended(phase, time);
  unified_log_->phase_ended(cycle.stamp.id, phase, time);
}

void G1Reporter::begin(const G1Cycle& cycle, G1CyclePause& pause) {
  open(pause.stamp, cycle.stamp.id);
  unified_log_->started(pause);
}

void G1Reporter::end(G1Cycle& cycle, G1CyclePause& pause) {
  close(pause.stamp);
  cycle.sum_of_pauses_ns += pause.stamp.time.duration_ns;
  cycle.longest_pause_ns = std::max(cycle.longest_pause_ns, pause.stamp.time.duration_ns);
  report_mmu(pause.stamp);
  common_events_->pause(pause.stamp, pause.name());
  jdk8_log_->write(pause);
  unified_log_->ended(pause);
}

void G1Reporter::region_changed(uint32_t index, const char* from, const char* to, uintptr_t start,
                                uint64_t used_bytes) {
  events_->region_changed(index, from, to, start, used_bytes);
}

void G1Reporter::report_mmu(const Stamp& stamp) {
  const uint64_t gc_time_ns = mmu_.add_pause(stamp.time.start_ns, stamp.time.end_ns());
  events_->mmu(stamp.id, gc_time_ns, configuration_);
  unified_log_->mmu(stamp, gc_time_ns, configuration_);
}

}  // namespace heapstress::kit
