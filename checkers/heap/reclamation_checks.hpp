#pragma once

#include "checkers/heap/graph_walk.hpp"

namespace heapstress {

// After enough full collections with an empty finalizer queue, a precise collector has cleared every
// reference to garbage, queued every dead finalizable object, unloaded every dead loader and freed the space.
void check_garbage_is_gone(Checkpoint& checkpoint, const GraphWalk& walk);

}  // namespace heapstress
