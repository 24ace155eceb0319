// The ABI's view of G1.
#include <heapstress/tables.h>

#include <string_view>

#include "allocators/g1/collector.hpp"
#include "allocators/kit/runtime/abi_tables.hpp"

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
  kit::run_blocking(*thread->collector.host.world, body, data);
}

void poll_world(hs_thread* thread) { kit::poll(*thread->collector.host.world); }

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

// ---- The optional tables. ----

kit::Runtime& runtime_of(hs_thread* thread) { return thread->collector.runtime; }

void copy_slots(hs_thread* thread, hs_ref from, uint32_t from_slot, hs_ref to, uint32_t to_slot,
                uint32_t count) {
  thread->mutator.barriers.copy_slots(hs_slots(from) + from_slot, hs_slots(to) + to_slot, count);
}

hs_ref clone_object(hs_thread* thread, const hs_ref* original) {
  hs_ref copy = thread->collector.allocation.allocate(thread->mutator, (*original)->shape);
  if (copy != nullptr) thread->mutator.barriers.copy_contents(*original, copy);
  return copy;
}

hs_ref exchange_slot(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  return thread->mutator.barriers.exchange(hs_slots(holder) + slot, value);
}

hs_ref compare_exchange_slot(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref expected, hs_ref value) {
  return thread->mutator.barriers.compare_exchange(hs_slots(holder) + slot, expected, value);
}

uint32_t identity_hash(hs_thread* thread, hs_ref object) { return thread->mutator.hasher.hash_of(object); }

uint64_t address_of_object(hs_thread*, hs_ref object) { return kit::address_of(object); }

uint32_t space_of_object(hs_thread* thread, hs_ref object) {
  const Region& region = thread->collector.heap.regions.containing(object);
  if (region.is_young()) return HS_SPACE_YOUNG;
  return region.is_humongous() ? HS_SPACE_LARGE : HS_SPACE_OLD;
}

uint32_t count_collections(hs_thread* thread, hs_counter* counters, uint32_t capacity) {
  const Pauses::Counts& counts = thread->collector.pauses.counts();
  const hs_counter all[] = {{"G1 Young Generation", counts.young + counts.mixed},
                            {"G1 Old Generation", counts.full}};
  return kit::hand_over(all, counters, capacity);
}

uint32_t count_situations(hs_thread* thread, hs_counter* counters, uint32_t capacity) {
  std::array<hs_counter, Situations::kCount> all;
  for (size_t index = 0; index < all.size(); ++index) {
    all[index] = {Situations::kNames[index], thread->collector.heap.situations.count(index)};
  }
  return kit::hand_over(all, counters, capacity);
}

hs_status run_to(hs_thread* thread, uint32_t phase) { return thread->collector.requests.run_to(phase); }

void finish_cycle(hs_thread* thread) { thread->collector.requests.finish_cycle(); }

hs_status force(hs_thread* thread, const char* what, uint64_t value) {
  if (std::string_view(what) == HS_FORCE_COPY_FAILURE) {
    thread->collector.pauses.force_copy_failures(value);
  } else if (std::string_view(what) == HS_FORCE_MARK_STACK) {
    thread->collector.cycle.force_stack_entries(value);
  } else {
    return HS_UNSUPPORTED;
  }
  return HS_OK;
}

void step(hs_thread* thread) {
  constexpr size_t kSlots = 256;
  thread->collector.background.step_if_deterministic(kSlots);
}

constexpr hs_bulk_table kBulk{sizeof kBulk, copy_slots, clone_object};
constexpr hs_atomic_table kAtomic{sizeof kAtomic, exchange_slot, compare_exchange_slot};
constexpr hs_hash_table kHash{sizeof kHash, identity_hash};
constexpr hs_placement_table kPlacement{sizeof kPlacement, address_of_object, space_of_object};
constexpr hs_counters_table kCounters{sizeof kCounters, count_collections, count_situations};
constexpr hs_breakpoints_table kBreakpointTable{sizeof kBreakpointTable, Requests::kPhaseNames, run_to,
                                                finish_cycle};
constexpr hs_force_table kForce{sizeof kForce, force};
constexpr hs_stepping_table kStepping{sizeof kStepping, step};

constexpr std::pair<std::string_view, const void*> kTables[] = {
    {HS_TABLE_BULK, &kBulk},         {HS_TABLE_ATOMIC, &kAtomic},
    {HS_TABLE_HASH, &kHash},         {HS_TABLE_PLACEMENT, &kPlacement},
    {HS_TABLE_COUNTERS, &kCounters}, {HS_TABLE_BREAKPOINTS, &kBreakpointTable},
    {HS_TABLE_FORCE, &kForce},       {HS_TABLE_STEPPING, &kStepping}};

const void* find_table(const char* name) {
  for (const auto& [table_name, table] : kTables) {
    if (table_name == name) return table;
  }
  if (name == std::string_view(HS_TABLE_EVENT_TYPES)) return kit::EventType::table();
  return kit::find_runtime_table<runtime_of>(name);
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
