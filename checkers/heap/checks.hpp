// The checks that follow the walk from the roots. heap_oracle.cpp gives their order.
#pragma once

#include <optional>

#include "checkers/heap/graph_walk.hpp"
#include "harness/run/checker.hpp"

namespace heapstress {

// ---- reference_checks.cpp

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

// ---- native_memory_checks.cpp

// Code blobs, and the metadata of reachable loaders, are intact and overlap nothing. Forgets the loaders
// whose owners' records were not kept. Returns the number of blocks checked.
uint64_t check_native_memory(Checkpoint& checkpoint, const GraphWalk& walk, AddressMap& addresses);

// ---- reclamation_checks.cpp

// After enough full collections with an empty finalizer queue, a precise collector has cleared every
// reference to garbage, queued every dead finalizable object, unloaded every dead loader and freed the space.
void check_garbage_is_gone(Checkpoint& checkpoint, const GraphWalk& walk);

// After enough full collections or cycles, weak references to garbage are cleared, whether or not finalizers
// have run. Excused are objects that the finalizer queue may be holding through another object.
void check_weak_references_are_cleared(Checkpoint& checkpoint, const GraphWalk& walk);

// Between two collections, no more than the heap can be allocated.
std::optional<Finding> check_heap_limit_was_kept(const RunFacts& facts);

}  // namespace heapstress
