#pragma once

#include <vector>

#include "harness/model/run_result.hpp"

namespace heapstress {

// One failure's groups from the nights since it was last fixed, oldest first.
using Episode = std::vector<FailureGroup>;

// The failure as a new night starts with it: without hits, and with the seeds that last showed it.
FailureGroup carried_over(const Episode& earlier);

FailureState state_of(const FailureGroup& tonight, const Episode& earlier);

}  // namespace heapstress
