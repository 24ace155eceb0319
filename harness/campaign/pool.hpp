#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "harness/base/machine.hpp"

namespace heapstress {

struct JobNeeds {
  uint64_t memory_bytes = 0;
  bool exclusive = false;
};

struct Job {
  JobNeeds needs;
  std::function<void()> run;
};

// Called by one thread at a time. Once it gives nothing, only the end of a running job makes it be asked
// again.
using JobSource = std::function<std::optional<Job>()>;

struct Capacity {
  uint64_t jobs = 1;
  std::function<uint64_t()> free_bytes = [] { return free_memory_bytes(); };
};

// Runs the jobs on several threads, starting them in order. A job waits until its memory is free, and an
// exclusive one until it is alone, unless nothing else is running. If one throws, no further job starts, and
// the exception is thrown again once the running ones have ended.
void run_jobs(const JobSource& next, const Capacity& capacity);
void run_jobs(std::vector<Job> jobs, Capacity capacity);  // with the exclusive ones last

}  // namespace heapstress
