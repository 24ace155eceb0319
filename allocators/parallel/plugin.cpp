// The ABI's view of the Parallel collector.
#include "allocators/parallel/heap.hpp"
#include "allocators/parallel/tables.hpp"

struct hs_heap : heapstress::parallel::Heap {
  using Heap::Heap;
};

namespace heapstress::parallel {
namespace {

const hs_option* all_options() {
  static const std::vector<hs_option> list =
      kit::join_options({Settings::options(), kit::Runtime::options(), kit::Reporter::options()});
  return list.data();
}

hs_status create_heap(const hs_host* host, const hs_config* config, hs_heap** heap, hs_heap_info* info,
                      char* error, size_t error_capacity) {
  return kit::guard_creation(error, error_capacity, [&] {
    const kit::Options options(all_options(), *config);
    *heap = new hs_heap(*host, options, Settings::from(options, *config));
    (*heap)->describe(*info);
  });
}

void run_blocking(hs_thread* thread, void (*body)(void*), void* data) {
  thread->heap.world().leave();
  body(data);
  thread->heap.world().join();
}

void store(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  hs_slot_write(hs_slots(holder) + slot, value);
  thread->heap.generations().remember(hs_slots(holder) + slot);
}

void read_stats(hs_thread* thread, hs_stats* stats) {
  const Collector& collector = thread->heap.collector();
  stats->young = collector.counts().scavenges;
  stats->full = collector.counts().full_collections;
  stats->used_bytes = thread->heap.generations().used_bytes();
  stats->committed_bytes = collector.committed_bytes();
}

hs_plugin make_plugin() {
  return {
      .size = sizeof(hs_plugin),
      .abi_major = HS_ABI_MAJOR,
      .abi_minor = HS_ABI_MINOR,
      .name = "parallel",
      .summary = "a generational stop-the-world collector: parallel scavenge and parallel mark-compact",
      .capabilities =
          HS_CAN_MOVE | HS_GENERATIONAL | HS_EMITS_EVENTS | HS_DEDUPLICATES | HS_JDK8_LOG | HS_UNIFIED_LOG,
      .options = all_options(),
      .create_heap = create_heap,
      .shut_down = [](hs_heap* heap) { delete heap; },
      .run_thread = [](hs_heap* heap, const hs_thread_config* config, hs_thread_body body,
                       void* data) { heap->run_thread(*config, body, data); },
      .run_blocking = run_blocking,
      .poll = [](hs_thread* thread) { thread->heap.world().yield(); },
      .allocate = [](hs_thread* thread, hs_shape shape) { return thread->heap.allocate(*thread, shape); },
      .load = [](hs_thread*, hs_ref holder, uint32_t slot) { return hs_slot_read(hs_slots(holder) + slot); },
      .store = store,
      .collect = [](hs_thread* thread, uint32_t kind) { return thread->heap.collect(kind); },
      .read_stats = read_stats,
      .find_table = find_table};
}

}  // namespace
}  // namespace heapstress::parallel

const hs_plugin* heapstress_plugin() {
  static const hs_plugin plugin = heapstress::parallel::make_plugin();
  return &plugin;
}
