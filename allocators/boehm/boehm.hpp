// The Boehm-Demers-Weiser collector as a plugin. It stops threads with signals, at any instruction, and finds
// what they hold by scanning their stacks. Whatever else a collection reads is guarded by its allocation
// lock.
#pragma once

#include <gc/gc.h>
#include <heapstress/tables.h>

namespace heapstress::boehm {

// ---- references.cpp: weak references, finalizers and pins ----

extern const hs_weak_table kWeakTable;
extern const hs_finalizer_table kFinalizerTable;
extern const hs_creation_table kCreationTable;
extern const hs_pin_table kPinTable;

void set_up_references(bool finalizes_first);
void push_held_objects();  // with the world stopped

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

// Calls `attempt`, which allocates that much in Boehm's heap and returns zero if it cannot.
template <typename Attempt>
auto allocate_or_collect(uint64_t bytes, Attempt attempt) {
  const CollectionCause cause(bytes);
  if (const auto result = attempt()) return result;
  // Once a request has used up Boehm's retries, the next one fails without any collection.
  GC_gcollect();
  return attempt();
}

}  // namespace heapstress::boehm
