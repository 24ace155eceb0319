// The core of the plugin ABI. The optional tables are in tables.cpp.
#include <heapstress/plugin.h>

#include "allocators/g1/collector.hpp"
#include "allocators/g1/tables.hpp"

namespace heapstress::g1 {
namespace {

const hs_option* all_options() {
  static const std::vector<hs_option> options =
      kit::join_options({declared_options(), kit::Runtime::options(), kit::Reporter::options()});
  return options.data();
}

void describe_heap(const Heap& heap, hs_heap_info& info) {
  const Settings& settings = heap.settings;
  info.collector = "G1";
  info.max_heap_bytes = settings.max_heap_bytes();
  info.max_young_bytes = young_bounds(settings, settings.max_regions).most_regions * settings.region_bytes;
  info.region_bytes = settings.region_bytes;
  info.large_object_bytes = settings.humongous_bytes();
  info.start = heap.regions.start();
  info.end = info.start + heap.regions.bytes();
}

hs_status create_heap(const hs_host* host, const hs_config* config, hs_heap** heap, hs_heap_info* info,
                      char* error, size_t error_capacity) {
  return kit::guard_creation(error, error_capacity, [&] {
    const kit::Options options(all_options(), *config);
    *heap = new hs_heap(*host, options, read_settings(options, *config));
    describe_heap((*heap)->heap, *info);
  });
}

void shut_down(hs_heap* heap) {
  heap->shut_down();
  delete heap;
}

void run_thread(hs_heap* heap, const hs_thread_config* config, hs_thread_body body, void* data) {
  heap->run_thread(*config, body, data);
}

void run_blocking(hs_thread* thread, void (*body)(void*), void* data) {
  const hs_world& world = *thread->collector.host.world;
  world.leave();
  body(data);
  world.join();
}

void poll_world(hs_thread* thread) { poll(*thread->collector.host.world); }

hs_ref allocate(hs_thread* thread, hs_shape shape) {
  return thread->collector.allocation.allocate(thread->mutator, shape);
}

hs_ref load(hs_thread*, hs_ref holder, uint32_t slot) { return hs_slot_read(hs_slots(holder) + slot); }

void store(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  thread->mutator.barriers.store(hs_slots(holder) + slot, value);
}

hs_status collect(hs_thread* thread, uint32_t kind) { return thread->collector.requests.collect(kind); }

void read_stats(hs_thread* thread, hs_stats* stats) {
  const Collector& collector = thread->collector;
  stats->young = collector.pauses.counts().young;
  stats->mixed = collector.pauses.counts().mixed;
  stats->full = collector.pauses.counts().full;
  stats->marking_cycles = collector.cycle.completed_count();
  stats->cycles_started = collector.cycle.ended_count() + (collector.cycle.is_running() ? 1 : 0);
  stats->used_bytes = collector.heap.regions.used_bytes();
  stats->committed_bytes = collector.heap.regions.capacity() * collector.heap.settings.region_bytes;
}

}  // namespace
}  // namespace heapstress::g1

const hs_plugin* heapstress_plugin() {
  using namespace heapstress::g1;
  static const hs_plugin plugin{
      .size = sizeof(hs_plugin),
      .abi_major = HS_ABI_MAJOR,
      .abi_minor = HS_ABI_MINOR,
      .name = "g1",
      .summary = "Garbage-First: regions, parallel evacuation, concurrent marking and a pause goal",
      .capabilities = HS_CAN_MOVE | HS_GENERATIONAL | HS_CONCURRENT | HS_EMITS_EVENTS | HS_DEDUPLICATES |
                      HS_JDK8_LOG | HS_UNIFIED_LOG,
      .options = all_options(),
      .create_heap = create_heap,
      .shut_down = shut_down,
      .run_thread = run_thread,
      .run_blocking = run_blocking,
      .poll = poll_world,
      .allocate = allocate,
      .load = load,
      .store = store,
      .collect = collect,
      .read_stats = read_stats,
      .find_table = find_table};
  return &plugin;
}
