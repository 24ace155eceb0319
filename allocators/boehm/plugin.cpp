#include <gc/gc.h>
#include <gc/gc_mark.h>

#include <cstdio>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "allocators/boehm/boehm.hpp"

namespace heapstress::boehm {
namespace {

constexpr uint64_t kSmallestHeapBytes = 1 << 20;
constexpr uint32_t kNeverPoll = 0;

enum { kInitialHeapSize, kMarkerThreads, kFreeSpaceDivisor, kFinalization, kFinalizeFirst };
constexpr hs_option kOptions[] = {
    {"InitialHeapSize", HS_OPTION_SIZE, "the heap's size at first; by default a quarter of -Xmx"},
    {"ParallelGCThreads", HS_OPTION_NUMBER, "marker threads; by default one for each core"},
    {"FreeSpaceDivisor", HS_OPTION_NUMBER,
     "larger values collect more often and grow the heap less; by default 3"},
    {"Finalization", HS_OPTION_SWITCH, "offer finalizers; on by default"},
    {"FinalizeFirst", HS_OPTION_SWITCH, "keep weak references to whatever finalization revives"},
    {}};

const hs_host* root_host;
bool offers_finalizers = true;
GC_push_other_roots_proc push_thread_stacks;

void push_roots() {
  uint32_t count = 0;
  const hs_root_range* ranges = root_host->roots(&count);
  for (const hs_root_range& range : std::span(ranges, count))
    GC_push_all_eager(range.slots, range.slots + range.count);
  push_held_objects();
  push_thread_stacks();
}

const char* complaint_about(const hs_config& config) {
  const hs_option_value* values = config.values;
  if (config.max_heap_bytes < kSmallestHeapBytes) return "-Xmx must be at least 1m";
  if (values[kInitialHeapSize].number > config.max_heap_bytes) return "-Xms is larger than -Xmx";
  for (const int option : {kMarkerThreads, kFreeSpaceDivisor}) {
    if (values[option].is_set != 0 && (values[option].number == 0 || values[option].number > 1024)) {
      return "ParallelGCThreads and FreeSpaceDivisor must be from 1 to 1024";
    }
  }
  return nullptr;
}

hs_status create_heap(const hs_host* host, const hs_config* config, hs_heap** heap, hs_heap_info* info,
                      char* error, size_t error_capacity) {
  if (const char* complaint = complaint_about(*config)) {
    std::snprintf(error, error_capacity, "%s", complaint);
    return HS_BAD_OPTION;
  }
  const hs_option_value* values = config->values;
  if (values[kMarkerThreads].is_set != 0) GC_set_markers_count(values[kMarkerThreads].number);
  if (values[kFreeSpaceDivisor].is_set != 0) GC_set_free_space_divisor(values[kFreeSpaceDivisor].number);
  GC_set_no_dls(1);  // the harness's static data holds no roots, and could only hold false ones
  GC_set_dont_precollect(1);
  GC_set_max_retries(2);  // at the limit, collect before giving up
  GC_set_warn_proc(GC_ignore_warn_proc);
  GC_init();
  GC_set_max_heap_size(config->max_heap_bytes);
  const uint64_t initial_bytes =
      values[kInitialHeapSize].is_set != 0 ? values[kInitialHeapSize].number : config->max_heap_bytes / 4;
  if (initial_bytes > GC_get_heap_size()) GC_expand_hp(initial_bytes - GC_get_heap_size());

  root_host = host;
  push_thread_stacks = GC_get_push_other_roots();
  GC_set_push_other_roots(push_roots);
  offers_finalizers = values[kFinalization].is_set == 0 || values[kFinalization].number != 0;
  const bool finalizes_first = values[kFinalizeFirst].number != 0;
  if (finalizes_first) info->capabilities |= HS_FINALIZES_FIRST;
  set_up_references(finalizes_first);
  observe_collections(host);
  GC_allow_register_threads();
  GC_unregister_my_thread();  // only mutators are to be stopped and scanned

  *heap = nullptr;  // Boehm's one heap needs no handle
  info->collections_to_reclaim = 2;
  return HS_OK;
}

void run_thread(hs_heap* /*heap*/, const hs_thread_config* config, hs_thread_body body, void* data) {
  config->fast_paths->store_path = HS_STORE_PLAIN;
  config->fast_paths->load_path = HS_LOAD_PLAIN;
  config->fast_paths->poll_flag = &kNeverPoll;
  std::pair call(body, data);
  const auto run_registered = [](GC_stack_base* stack, void* pending) -> void* {
    const auto [function, argument] = *static_cast<decltype(call)*>(pending);
    GC_register_my_thread(stack);
    function(reinterpret_cast<hs_thread*>(stack), argument);  // any address that is the thread's own will do
    GC_unregister_my_thread();
    return nullptr;
  };
  GC_call_with_stack_base(run_registered, &call);
}

void run_blocking(hs_thread* /*thread*/, void (*body)(void* data), void* data) {
  std::pair call(body, data);
  const auto run = [](void* pending) -> void* {
    const auto [function, argument] = *static_cast<decltype(call)*>(pending);
    function(argument);
    return nullptr;
  };
  GC_do_blocking(run, &call);
}

hs_status collect(hs_thread* /*thread*/, uint32_t kind) {
  if (kind != HS_COLLECT_FULL) return HS_UNSUPPORTED;
  GC_gcollect();
  return HS_OK;
}

hs_ref allocate_of_kind(hs_thread* /*thread*/, hs_shape shape, uint32_t kind) {
  const size_t bytes = hs_shape_bytes(shape);
  const bool is_pointerless = kind == HS_KIND_POINTERLESS;
  auto* object = static_cast<hs_ref>(allocate_or_collect(
      bytes, [&] { return is_pointerless ? GC_malloc_atomic(bytes) : GC_malloc(bytes); }));
  if (object == nullptr) return nullptr;
  if (is_pointerless) std::memset(object, 0, bytes);
  object->shape = shape;
  return object;
}

hs_ref allocate(hs_thread* thread, hs_shape shape) {
  return allocate_of_kind(thread, shape,
                          hs_shape_slot_count(shape) == 0 ? HS_KIND_POINTERLESS : HS_KIND_CONSERVATIVE);
}

constexpr hs_kinds_table kKindsTable = {
    sizeof(hs_kinds_table), 1 << HS_KIND_POINTERLESS | 1 << HS_KIND_CONSERVATIVE, allocate_of_kind};
// There is no barrier and nothing moves, so copies, exchanges and hashes need no help.
constexpr hs_barrier_table kBarrierTable = {.size = sizeof(hs_barrier_table)};
constexpr hs_placement_table kPlacementTable = {
    sizeof(hs_placement_table),
    [](hs_thread*, hs_ref object) -> uint64_t { return reinterpret_cast<uintptr_t>(object); },
    [](hs_thread*, hs_ref) -> uint32_t { return HS_SPACE_UNKNOWN; }};

const void* find_table(const char* name) {
  const std::pair<std::string_view, const void*> tables[] = {
      {HS_TABLE_WEAK, &kWeakTable},
      {HS_TABLE_FINALIZER, offers_finalizers ? &kFinalizerTable : nullptr},
      {HS_TABLE_CREATION, &kCreationTable},
      {HS_TABLE_PIN, &kPinTable},
      {HS_TABLE_KINDS, &kKindsTable},
      {HS_TABLE_BARRIER, &kBarrierTable},
      {HS_TABLE_PLACEMENT, &kPlacementTable}};
  for (const auto& [table_name, table] : tables) {
    if (table_name == name) return table;
  }
  return nullptr;
}

constexpr hs_plugin kPlugin = {
    .size = sizeof(hs_plugin),
    .abi_major = HS_ABI_MAJOR,
    .abi_minor = HS_ABI_MINOR,
    .name = "boehm",
    .summary = "the Boehm-Demers-Weiser conservative mark-sweep collector",
    .capabilities = HS_CONSERVATIVE | HS_EMITS_EVENTS | HS_IMMEDIATES | HS_OUTSIDE_OBJECTS,
    .options = kOptions,
    .create_heap = create_heap,
    .run_thread = run_thread,
    .run_blocking = run_blocking,
    .poll = [](hs_thread*) {},
    .allocate = allocate,
    .load = [](hs_thread*, hs_ref holder, uint32_t slot) { return hs_slot_read(&hs_slots(holder)[slot]); },
    .store = [](hs_thread*, hs_ref holder, uint32_t slot,
                hs_ref value) { hs_slot_write(&hs_slots(holder)[slot], value); },
    .collect = collect,
    .read_stats = read_stats,
    .find_table = find_table};

}  // namespace

}  // namespace heapstress::boehm

const hs_plugin* heapstress_plugin() { return &heapstress::boehm::kPlugin; }
