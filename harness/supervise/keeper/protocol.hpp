#pragma once

#include <sys/resource.h>
#include <sys/types.h>

// Between run_process and the keeper, which is started as `heapstress-keeper FOLDER PROGRAM ARGUMENT...`.
namespace heapstress::keeper {

// A packet socket. The keeper sends Started and then, unless that names an error, Ended. When the other side
// shuts it down or dies, the keeper kills the tree.
constexpr int kControlDescriptor = 4;

// Stands before each of the program's variables, so that LD_PRELOAD and its like do not act on the keeper.
constexpr char kVariablePrefix = '+';

struct Started {
  pid_t process;
  int error;  // errno
};

struct Ended {
  int wait_status;
  rusage usage;
};

}  // namespace heapstress::keeper
