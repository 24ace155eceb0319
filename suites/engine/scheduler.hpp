#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace heapstress::suites {

unsigned usable_cores();
// What the machine and this process's control group can still give.
uint64_t free_memory_bytes();

struct JobNeeds {
  uint64_t memory_bytes = 0;
  bool exclusive = false;
};

struct Capacity {
  unsigned jobs = usable_cores();
  std::function<uint64_t()> free_bytes = free_memory_bytes;
};

// Calls run(index) once for each job, from several threads. Jobs start in order, exclusive ones last and
// alone. A job waits until its memory is free, unless nothing else is running. If `run` throws, no further
// job starts, and the exception is thrown again once the running ones have ended.
void run_scheduled(const std::vector<JobNeeds>& jobs, const Capacity& capacity,
                   const std::function<void(size_t)>& run);

}  // namespace heapstress::suites
