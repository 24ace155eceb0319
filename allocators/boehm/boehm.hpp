// The Boehm-Demers-Weiser collector as a plugin. It stops threads with signals, at any instruction, and finds
// what they hold by scanning their stacks. Whatever else a collection reads is guarded by its allocation
// lock.
#pragma once

#include <heapstress/tables.h>

namespace heapstress::boehm {

// ---- references.cpp: weak references, finalizers and pins ----

extern const hs_weak_table kWeakTable;
extern const hs_finalizer_table kFinalizerTable;
extern const hs_pin_table kPinTable;

void set_up_references(uint64_t max_heap_bytes);
void push_held_objects();  // with the world stopped

// ---- accesses.cpp: what needs no help from a collector that has no barriers and moves nothing ----

extern const hs_bulk_table kBulkTable;
extern const hs_atomic_table kAtomicTable;
extern const hs_hash_table kHashTable;
extern const hs_placement_table kPlacementTable;

// ---- collections.cpp: counts and events ----

void observe_collections(const hs_host* host);
void read_stats(hs_thread* thread, hs_stats* stats);

// Names the request on whose behalf this thread may collect.
class CollectionCause {
 public:
  explicit CollectionCause(uint64_t requested_bytes);
  ~CollectionCause();
  CollectionCause(const CollectionCause&) = delete;
  CollectionCause& operator=(const CollectionCause&) = delete;
};

// ---- plugin.cpp ----

hs_ref allocate(hs_thread* thread, hs_shape shape);

}  // namespace heapstress::boehm
