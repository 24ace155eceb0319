#pragma once

#include "checkers/heap/graph_walk.hpp"
#include "harness/run/checker.hpp"

namespace heapstress {

// After enough full collections with an empty finalizer queue, a precise collector has cleared every
// reference to garbage, queued every dead finalizable object, unloaded every dead loader and freed the space.
void check_garbage_is_gone(Checkpoint& checkpoint, const GraphWalk& walk);

// After enough full collections or cycles, weak references to garbage are cleared, whether or not finalizers
// have run. Excused are objects that the finalizer queue may be holding through another object.
void check_weak_references_are_cleared(Checkpoint& checkpoint, const GraphWalk& walk);

// Between two collections, no more than the heap can be allocated.
std::optional<Finding> check_heap_limit_was_kept(const RunFacts& facts);

}  // namespace heapstress
