#pragma once

#include "harness/model/operation.hpp"
#include "harness/run/stressor.hpp"

namespace heapstress {

// A workload that carries out the operations in order, each on its own thread. One for a process.
Stressor script_player(Script script);

}  // namespace heapstress
