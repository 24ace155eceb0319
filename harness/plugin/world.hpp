#pragma once

#include <heapstress/host.h>

namespace heapstress {

// The process's stop-the-world service.
const hs_world& world_service();

}  // namespace heapstress
