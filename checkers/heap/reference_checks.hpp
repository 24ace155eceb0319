#pragma once

#include "checkers/heap/graph_walk.hpp"

namespace heapstress {

// Weak references, ephemerons and finalizers. Call these in order, once the roots have been walked.

// Walks the values of ephemerons whose keys are reachable, to a fixed point.
void walk_ephemerons(Checkpoint& checkpoint, GraphWalk& walk);

// A weak reference to a reachable object yields it. The others are not read, since reading would revive them.
void check_weak_references(Checkpoint& checkpoint, const GraphWalk& walk);

// Keeps the records of what is unreachable but may come back, and marks them as lapsed. Returns their bytes.
uint64_t keep_revivable_objects(Checkpoint& checkpoint);

// Empties the finalizer queue. Each object must be registered, unreachable, queued once, and intact.
void take_finalized_objects(Checkpoint& checkpoint, GraphWalk& walk);

}  // namespace heapstress
