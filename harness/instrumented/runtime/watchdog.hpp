#pragma once

namespace heapstress::instrumented {

// Starts a thread that reports a deadlock, and abandons the schedule when the turn is stuck somewhere unseen.
void start_watchdog();

}  // namespace heapstress::instrumented
