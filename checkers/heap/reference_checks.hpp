#pragma once

#include "checkers/heap/graph_walk.hpp"

namespace heapstress {

// Weak references, ephemerons and finalizers. Call these in order, once the roots have been walked.

// Walks the values of ephemerons whose keys are reachable, to a fixed point.
void walk_ephemerons(Checkpoint& checkpoint, GraphWalk& walk);

// A weak reference to a reachable object yields it. The others are not read, since reading would revive them.
void check_weak_references(Checkpoint& checkpoint, const GraphWalk& walk);

// Notes of the references, finalizers and loaders of unreachable objects that the collector may have acted on
// them. Each excuse ends when its object is reachable again, and the collector is seen not to have acted.
void excuse_unreachable_objects(Checkpoint& checkpoint, const GraphWalk& walk);

// Keeps the records of what is unreachable but may come back. Returns their bytes.
uint64_t keep_revivable_objects(Checkpoint& checkpoint);

// Takes as many objects as asked for from the finalizer queue. Each must be registered, unreachable, queued
// once, and intact.
void take_finalized_objects(Checkpoint& checkpoint, GraphWalk& walk);

}  // namespace heapstress
