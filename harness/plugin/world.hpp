#pragma once

#include <heapstress/host.h>

namespace heapstress {

// The process's stop-the-world service.
const hs_world& world_service();
// How often it has stopped the world.
uint64_t world_stops();

}  // namespace heapstress
