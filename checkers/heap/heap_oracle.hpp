#pragma once

#include <memory>

#include "harness/run/checker.hpp"

namespace heapstress {

// Compares the whole heap with the shadow graph at each checkpoint. It shares no code with any collector.
std::unique_ptr<Checker> make_heap_oracle(const RunFacts& facts, FindingSink sink);

}  // namespace heapstress
