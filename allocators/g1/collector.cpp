#include "allocators/g1/collector.hpp"

namespace heapstress::g1 {
namespace {

kit::Configuration configuration_of(const Settings& settings) {
  return {.initial_heap_bytes = settings.initial_regions * settings.region_bytes,
          .max_heap_bytes = settings.max_heap_bytes(),
          .parallel_threads = settings.parallel_threads,
          .concurrent_threads = settings.marking_threads,
          .pause_target_ms = settings.pause_goal_ms,
          .pause_interval_ms = settings.pause_interval_ms,
          .region_bytes = settings.region_bytes,
          .gc_time_ratio = settings.gc_time_ratio};
}

const char* name_of(RegionType type) {
  static constexpr std::array<const char*, kRegionTypeCount> kNames{
      "Free", "Eden", "Survivor", "Old", "Starts Humongous", "Continues Humongous"};
  return kNames[static_cast<size_t>(type)];
}

}  // namespace

Collector::Collector(const hs_host& plugin_host, const kit::Options& options, const Settings& settings)
    : host(plugin_host),
      runtime(host, options, *this),
      reporter(host, options, runtime, configuration_of(settings)),
      heap(settings,
           [this](const Region& region, RegionType type) {
             reporter.region_changed(region.index, name_of(region.type()), name_of(type), region.bottom,
                                     region.used_bytes());
           }),
      gang(settings.parallel_threads, "GC Thread", host.name_thread),
      eden(heap),
      snapshot(heap),
      mutators(heap, snapshot),
      environment{host, runtime, reporter, gang, mutators},
      policy(heap.settings, host.policy_clock_ns()),
      cycle(heap, environment, snapshot, policy),
      background(heap, environment, snapshot, cycle),
      pauses(heap, environment, eden, snapshot, policy, cycle, [this] { background.wake(); }),
      allocation(heap, environment, eden, pauses, background),
      requests(heap.settings, environment, pauses, cycle, background) {}

void Collector::run_thread(const hs_thread_config& config, hs_thread_body body, void* data) {
  hs_thread thread{{config.index, *config.fast_paths, background.make_barriers()}, *this};
  config.fast_paths->poll_flag = host.world->stop_requested;
  config.fast_paths->remember = [](hs_thread* self, hs_ref* slot) {
    self->mutator.barriers.dirty_card_of(slot);
  };
  host.world->join();
  mutators.attach(thread.mutator);
  body(&thread, data);
  mutators.detach(thread.mutator);
  host.world->leave();
}

void Collector::shut_down() {
  background.stop();
  const kit::StoppedWorld no_thread_is_left;
  cycle.abort();
}

void Collector::on_weak_read(hs_thread* thread, hs_ref object) {
  thread->mutator.barriers.weakly_read(object);
}

bool Collector::on_pin(hs_thread*, hs_ref object) {
  return heap.regions.pin(heap.regions.containing(object));
}

void Collector::on_unpin(hs_thread*, hs_ref object) { heap.regions.unpin(heap.regions.containing(object)); }

void Collector::collect_for_metadata(hs_thread*, kit::MetadataNeed need, uint64_t bytes) {
  requests.collect_for_metadata(need, bytes);
}

}  // namespace heapstress::g1
