// The time that scheduled threads see, which is their count of steps.
#pragma once

#include <cstdint>
#include <ctime>

namespace heapstress::instrumented {

void enter_virtual_time();
// Clocks go on at the real pace, and never back.
void leave_virtual_time();

// For a thread that has the turn. A null deadline is never reached.
uint64_t step_at(clockid_t clock, const timespec* deadline);
uint64_t step_after(const timespec& length);
// For any other thread: its deadline, as the kernel counts.
timespec real_deadline(const timespec& deadline);

}  // namespace heapstress::instrumented
