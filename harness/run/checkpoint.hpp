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
  bool takes_finalized = false;
  // Enough full collections have just run. Unless finalizers were queued, all garbage must be gone.
  bool follows_full_collections = false;

  // Filled in by the heap checker, which also keeps the shadow records that are still needed.
  CheckpointResult result;
  uint64_t visited_words = 0;
  uint64_t visited_objects = 0;
};

}  // namespace heapstress
