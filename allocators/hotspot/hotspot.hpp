// A real HotSpot JVM as a handle plugin. The parts that plugin.cpp puts together.
//
// Functions in the tables are noexcept: a Java exception that one does not expect ends the case as a crash
// that names it.
#pragma once

#include <heapstress/tables.h>

#include "allocators/hotspot/java.hpp"

namespace heapstress::hotspot {

enum class Collector { kG1, kParallel, kSerial, kZ, kShenandoah };

// Set once, by create_heap.
struct Jvm {
  const hs_host* host = nullptr;
  JavaVM* vm = nullptr;
  Collector collector = Collector::kG1;
  bool is_generational = true;
  bool is_concurrent = true;
  bool unloads_classes = true;
  bool has_compiler = true;
};
inline Jvm jvm;

// The other collectors free memory in pauses, during which no mutator runs.
inline bool frees_concurrently() {
  return jvm.collector == Collector::kZ || jvm.collector == Collector::kShenandoah;
}

// Shenandoah has them too, but asking for one while a cycle runs can keep the JVM from its next safepoint.
inline bool has_breakpoints() { return jvm.is_concurrent && jvm.collector != Collector::kShenandoah; }

// objects.cpp
hs_ref allocate(hs_thread* thread, hs_shape shape) noexcept;
hs_ref load(hs_thread* thread, hs_ref holder, uint32_t slot) noexcept;
void store(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) noexcept;
extern const hs_handles_table kHandlesTable;
extern const hs_shortcuts_table kShortcutsTable;
extern const hs_bulk_table kBulkTable;
extern const hs_atomic_table kAtomicTable;
extern const hs_hash_table kHashTable;
extern const hs_placement_table kPlacementTable;

// references.cpp
void set_up_finalizers();
extern const hs_weak_table kWeakTable;
extern const hs_finalizer_table kFinalizerTable;

// collections.cpp
void count_collections_from_now();
hs_stats finished_collections();  // since the JVM started; only the four counts are set
hs_status collect(hs_thread* thread, uint32_t kind) noexcept;
void read_stats(hs_thread* thread, hs_stats* stats) noexcept;
extern const hs_counters_table kCountersTable;

// metaspace.cpp
inline StaticMethod<jlong> metaspace_committed("heapstress/Beans", "metaspaceCommitted", "()J");
void release_loaders_of_dead_owners();
extern const hs_metaspace_table kMetaspaceTable;

// code_cache.cpp
void find_code_heaps();
extern const hs_code_cache_table kCodeCacheTable;

// recording.cpp
void close_recording();
extern const hs_recording_table kRecordingTable;
extern const hs_event_types_table kEventTypesTable;

}  // namespace heapstress::hotspot
