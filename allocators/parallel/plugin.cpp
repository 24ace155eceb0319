// The ABI's view of the Parallel collector.
#include <string_view>

#include "allocators/kit/runtime/abi_tables.hpp"
#include "allocators/parallel/heap.hpp"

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
  kit::run_blocking(thread->heap.world(), body, data);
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

// ---- The optional tables. ----

void copy_slots(hs_thread* thread, hs_ref from, uint32_t from_slot, hs_ref to, uint32_t to_slot,
                uint32_t count) {
  kit::move_slots(hs_slots(from) + from_slot, hs_slots(to) + to_slot, count);
  thread->heap.generations().remember({hs_slots(to) + to_slot, count});
}

hs_ref clone(hs_thread* thread, const hs_ref* original) {
  hs_ref copy = thread->heap.allocate(*thread, (*original)->shape);
  if (copy == nullptr) return nullptr;
  kit::copy_contents(*original, copy);
  thread->heap.generations().remember(kit::slots_of(copy));
  return copy;
}

hs_ref exchange(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  hs_ref previous = std::atomic_ref(hs_slots(holder)[slot]).exchange(value);
  thread->heap.generations().remember(hs_slots(holder) + slot);
  return previous;
}

hs_ref compare_exchange(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref expected, hs_ref value) {
  if (std::atomic_ref(hs_slots(holder)[slot]).compare_exchange_strong(expected, value)) {
    thread->heap.generations().remember(hs_slots(holder) + slot);
  }
  return expected;
}

uint32_t space_of(hs_thread* thread, hs_ref object) {
  return thread->heap.generations().young().contains(object) ? HS_SPACE_YOUNG : HS_SPACE_OLD;
}

uint32_t count_collections(hs_thread* thread, hs_counter* counters, uint32_t capacity) {
  const Counts& counts = thread->heap.collector().counts();
  const hs_counter all[] = {{"PS Scavenge", counts.scavenges}, {"PS MarkSweep", counts.full_collections}};
  return kit::hand_over(all, counters, capacity);
}

uint32_t count_situations(hs_thread* thread, hs_counter* counters, uint32_t capacity) {
  const Counts& counts = thread->heap.collector().counts();
  const hs_counter all[] = {{"failed-copy", counts.failed_copies},
                            {"lost-copy-race", counts.lost_races},
                            {"survivor-overflow", counts.survivor_overflows},
                            {"generation-boundary-moved", counts.boundary_moves}};
  return kit::hand_over(all, counters, capacity);
}

hs_status force(hs_thread* thread, const char* what, uint64_t value) {
  if (std::string_view(what) != HS_FORCE_COPY_FAILURE) return HS_UNSUPPORTED;
  thread->heap.collector().force_copy_failures(value);
  return HS_OK;
}

kit::Runtime& runtime_of(hs_thread* thread) { return thread->heap.runtime(); }

constexpr hs_bulk_table kBulk{sizeof kBulk, copy_slots, clone};
constexpr hs_atomic_table kAtomic{sizeof kAtomic, exchange, compare_exchange};
constexpr hs_hash_table kHash{
    sizeof kHash, [](hs_thread* thread, hs_ref object) { return thread->hasher.hash_of(object); }};
constexpr hs_placement_table kPlacement{
    sizeof kPlacement, [](hs_thread*, hs_ref object) { return kit::address_of(object); }, space_of};
constexpr hs_counters_table kCounters{sizeof kCounters, count_collections, count_situations};
constexpr hs_force_table kForce{sizeof kForce, force};
// There is no concurrent work to step through; offering the table promises exact replay.
constexpr hs_stepping_table kStepping{sizeof kStepping, [](hs_thread*) {}};

const void* find_table(const char* name) {
  const std::string_view table = name;
  if (table == HS_TABLE_BULK) return &kBulk;
  if (table == HS_TABLE_ATOMIC) return &kAtomic;
  if (table == HS_TABLE_HASH) return &kHash;
  if (table == HS_TABLE_PLACEMENT) return &kPlacement;
  if (table == HS_TABLE_COUNTERS) return &kCounters;
  if (table == HS_TABLE_EVENT_TYPES) return kit::EventType::table();
  if (table == HS_TABLE_FORCE) return &kForce;
  if (table == HS_TABLE_STEPPING) return &kStepping;
  if (table == HS_TABLE_PIN) return nullptr;  // both collections move objects without regard to pins
  return kit::find_runtime_table<runtime_of>(table);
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
