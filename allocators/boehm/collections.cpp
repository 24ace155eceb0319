#include <gc/gc.h>

#include <algorithm>
#include <atomic>
#include <initializer_list>

#include "allocators/boehm/boehm.hpp"

namespace heapstress::boehm {
namespace {

const hs_host* event_host;
std::atomic<uint64_t> finished_collections;  // and so the id of the next
// Guarded by the allocation lock, under which Boehm announces everything.
uint64_t collection_start_ns, world_stop_ns, pause_ns;

thread_local uint64_t pending_request_bytes;

void emit(const char* type, std::initializer_list<hs_field> fields, uint64_t start_ns = 0,
          uint64_t duration_ns = 0) {
  const hs_event event = {type, start_ns, duration_ns, fields.begin(), static_cast<uint32_t>(fields.size())};
  event_host->emit(&event);
}

// Whole blocks count as used. The two getters take no lock, so they may disagree for a moment.
uint64_t used_bytes() {
  const uint64_t heap_bytes = GC_get_heap_size();
  return heap_bytes - std::min<uint64_t>(GC_get_free_bytes(), heap_bytes);
}

void emit_heap_summary(const hs_field& id, const char* when) {
  emit("jdk.GCHeapSummary", {id,
                             {"when", when, 0},
                             {"heapSpace.committedSize", nullptr, GC_get_heap_size()},
                             {"heapUsed", nullptr, used_bytes()}});
}

void begin_collection(const hs_field& id) {
  if (pending_request_bytes != 0)
    emit("jdk.AllocationRequiringGC", {id, {"size", nullptr, pending_request_bytes}});
  collection_start_ns = event_host->now_ns();
  pause_ns = 0;
  emit_heap_summary(id, "Before GC");
}

void end_collection(const hs_field& id) {
  emit_heap_summary(id, "After GC");
  emit("jdk.GarbageCollection",
       {id,
        {"name", "BoehmMarkSweep", 0},
        {"cause", pending_request_bytes != 0 ? "Allocation Failure" : "System.gc()", 0},
        {"sumOfPauses", nullptr, pause_ns},
        {"longestPause", nullptr, pause_ns}},
       collection_start_ns, event_host->now_ns() - collection_start_ns);
  ++finished_collections;
}

void on_collection_event(GC_EventType type) {
  const hs_field id = {"gcId", nullptr, finished_collections};
  if (type == GC_EVENT_START) begin_collection(id);
  if (type == GC_EVENT_PRE_STOP_WORLD) world_stop_ns = event_host->now_ns();
  if (type == GC_EVENT_POST_START_WORLD) pause_ns += event_host->now_ns() - world_stop_ns;
  if (type == GC_EVENT_END) end_collection(id);
}

}  // namespace

CollectionCause::CollectionCause(uint64_t requested_bytes) { pending_request_bytes = requested_bytes; }
CollectionCause::~CollectionCause() { pending_request_bytes = 0; }

void observe_collections(const hs_host* host) {
  event_host = host;
  GC_set_on_collection_event(on_collection_event);
}

void read_stats(hs_thread* /*thread*/, hs_stats* stats) {
  stats->full = finished_collections;
  stats->used_bytes = used_bytes();
  stats->committed_bytes = GC_get_heap_size();
}

}  // namespace heapstress::boehm
