#pragma once

#include <sys/types.h>

#include <vector>

#include "harness/model/finding.hpp"

// Native stacks of other processes, taken through ptrace. They need no help from the process, so they work
// when its heap is broken or its locks are held. A stack that cannot be taken is one frame that says why.
namespace heapstress {

Stack stack_of_thread(pid_t process, pid_t thread);

// Of every thread of every descendant. The descendants are left stopped.
std::vector<ThreadStack> freeze_and_take_stacks(pid_t ancestor);

}  // namespace heapstress
