// A workload may fill the heap or metaspace, but a weak reference, a frame or a dump of the recording needs a
// little of both and cannot fail. So the plugin keeps some arrays that it drops for such work, and keeps
// MaxMetaspaceSize below the user's except during it. Until the reserve is back, no mutator allocates.
#pragma once

#include <cstdint>
#include <functional>

#include "allocators/hotspot/cycle_control.hpp"
#include "allocators/hotspot/java.hpp"

namespace heapstress::hotspot::reserve {

void set_aside(uint64_t bytes);
// Once the recorder has started, so that it takes only of what that has left.
void set_aside_metaspace();

// Before each allocation for the workload. Waits while the reserve is lent, and may throw OutOfMemory.
void restore();

// Runs `work` with the reserve dropped.
void lend_to(const std::function<void()>& work);

// From within that work, on any thread: makes as much of the reserve as fits, which a mutator otherwise
// would.
void take_back_early();

// Runs `work`, and once more with the reserve dropped if memory ran out.
void ensure(const auto& work) {
  const cycle_control::PossibleStall stall;
  try {
    work();
  } catch (const OutOfMemory&) {
    lend_to(work);
  }
}

}  // namespace heapstress::hotspot::reserve
