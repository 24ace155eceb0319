// The ABI's view of the semispace collector.
#include <heapstress/tables.h>

#include <string_view>

#include "allocators/kit/runtime/abi_tables.hpp"
#include "allocators/semispace/heap.hpp"

struct hs_heap : heapstress::semispace::Heap {
  using Heap::Heap;
};

struct hs_thread {
  hs_heap& heap;
  hs_fast_paths& paths;
};

namespace heapstress::semispace {
namespace {

constexpr hs_option kOptions[] = {{"ZapUnusedHeapArea", HS_OPTION_SWITCH, "overwrite memory as it is freed"},
                                  {}};

hs_status create_heap(const hs_host* host, const hs_config* config, hs_heap** heap, hs_heap_info* info,
                      char* error, size_t error_capacity) {
  return kit::guard_creation(error, error_capacity, [&] {
    *heap = new hs_heap(*host, *config, kit::Options(kOptions, *config).enabled("ZapUnusedHeapArea"));
    (*heap)->describe(*info);
  });
}

void run_thread(hs_heap* heap, const hs_thread_config* config, hs_thread_body body, void* data) {
  hs_thread thread{*heap, *config->fast_paths};
  thread.paths.store_path = HS_STORE_PLAIN;
  thread.paths.load_path = HS_LOAD_PLAIN;
  thread.paths.poll_flag = heap->world().stop_requested;
  heap->world().join();
  heap->set_fast_paths(config->index, &thread.paths);
  body(&thread, data);
  heap->set_fast_paths(config->index, nullptr);
  thread.paths.cursor = thread.paths.limit = 0;
  heap->world().leave();
}

void run_blocking(hs_thread* thread, void (*body)(void*), void* data) {
  kit::run_blocking(thread->heap.world(), body, data);
}

hs_status collect(hs_thread* thread, uint32_t kind) {
  if (kind != HS_COLLECT_FULL) return HS_UNSUPPORTED;
  thread->heap.collect_now();
  return HS_OK;
}

kit::References& references_of(hs_thread* thread) { return thread->heap.references(); }

// There is no concurrent work to step through; offering the table promises exact replay.
constexpr hs_stepping_table kStepping{sizeof kStepping, [](hs_thread*) {}};

constexpr hs_placement_table kPlacement{sizeof kPlacement,
                                        [](hs_thread*, hs_ref object) { return kit::address_of(object); },
                                        [](hs_thread*, hs_ref) -> uint32_t { return HS_SPACE_UNKNOWN; }};

const void* find_table(const char* table) {
  const std::string_view name = table;
  if (name == HS_TABLE_STEPPING) return &kStepping;
  if (name == HS_TABLE_PLACEMENT) return &kPlacement;
  if (name == HS_TABLE_EVENT_TYPES) return kit::EventType::table();
  if (name == HS_TABLE_PIN) return nullptr;  // every collection moves every object
  return kit::find_reference_table<references_of>(name);
}

constexpr hs_plugin kPlugin{
    .size = sizeof kPlugin,
    .abi_major = HS_ABI_MAJOR,
    .abi_minor = HS_ABI_MINOR,
    .name = "semispace",
    .summary = "a two-space copying collector, the smallest complete plugin",
    .capabilities = HS_CAN_MOVE | HS_EMITS_EVENTS,
    .options = kOptions,
    .create_heap = create_heap,
    .run_thread = run_thread,
    .run_blocking = run_blocking,
    .poll = [](hs_thread* thread) { thread->heap.world().yield(); },
    .allocate = [](hs_thread* thread, hs_shape shape) { return thread->heap.allocate(thread->paths, shape); },
    .load = [](hs_thread*, hs_ref holder, uint32_t slot) { return hs_slot_read(hs_slots(holder) + slot); },
    .store = [](hs_thread*, hs_ref holder, uint32_t slot,
                hs_ref value) { hs_slot_write(hs_slots(holder) + slot, value); },
    .collect = collect,
    .read_stats = [](hs_thread* thread, hs_stats* stats) { thread->heap.read_stats(*stats); },
    .find_table = find_table};

}  // namespace
}  // namespace heapstress::semispace

const hs_plugin* heapstress_plugin() { return &heapstress::semispace::kPlugin; }
