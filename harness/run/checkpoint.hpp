#pragma once

#include "harness/mutator/mutator_hooks.hpp"
#include "harness/mutator/object_inspector.hpp"
#include "harness/plugin/heap.hpp"

namespace heapstress {

// One look at the heap with every mutator parked. It runs on a mutator's thread, which must make no call
// that could collect. A checker throws a HeapFault at the first difference.
struct Checkpoint {
  Heap& heap;
  ShadowHeap& shadow;
  const ObjectInspector& inspector;
  ThreadModels threads;

  bool may_run_in_parallel = true;
  bool may_watch_objects = false;  // and so read memory that the collector has freed
  bool may_be_partial = false;
  bool follows_collection = false;        // an object that has not moved since the last one is likely to stay
  uint64_t most_finalized = 0;            // objects to take from the finalizer queue
  Reclaim reclaimed = Reclaim::kNothing;  // the collections that have just run

  // Filled in by the heap checker, which also keeps the shadow records that are still needed.
  CheckpointResult result;
  uint64_t visited_words = 0;
  uint64_t visited_objects = 0;
  uint64_t scratch_bytes = 0;  // of memory that the checkers needed, and which is not the collector's
};

}  // namespace heapstress
