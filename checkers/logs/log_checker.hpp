#pragma once

#include <memory>

#include "harness/run/checker.hpp"

namespace heapstress {

// Reads the GC log as it grows, and finds "wrong-log": a label that is absent at
// its level or present below it, or pauses that differ from the counters. `facts` outlives the checker.
std::unique_ptr<Checker> make_log_checker(const RunFacts& facts, FindingSink sink);

}  // namespace heapstress
