#pragma once

#include "harness/campaign/campaign.hpp"

namespace heapstress {

// `heapstress run`: selects tests for each allocator, and runs or lists them. Returns the exit code.
int run_suites(const Options& options, ResultConsumers consumers);

}  // namespace heapstress
