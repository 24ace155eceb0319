#pragma once

#include <sys/resource.h>
#include <sys/types.h>

// Between run_process and the reaper, which is started as `heapstress-reaper FOLDER PROGRAM ARGUMENT...`.
namespace heapstress::reaper {

// A packet socket. The reaper sends Started and then, unless that names an error, Ended. When the other side
// shuts it down or dies, the reaper kills the tree.
constexpr int kControlDescriptor = 4;

// Stands before each of the program's variables, so that LD_PRELOAD and its like do not act on the reaper.
constexpr char kVariablePrefix = '+';

struct Started {
  pid_t process;
  int error;  // errno
};

struct Ended {
  int wait_status;
  rusage usage;
};

}  // namespace heapstress::reaper
