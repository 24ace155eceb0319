#pragma once

#include "checkers/heap/graph_walk.hpp"

namespace heapstress {

// Code blobs, and the metadata of reachable loaders, are intact and overlap nothing. Forgets the loaders
// whose owners' records were not kept. Returns the number of blocks checked.
uint64_t check_native_memory(Checkpoint& checkpoint, const GraphWalk& walk, AddressMap& addresses);

}  // namespace heapstress
