#pragma once

#include <string>

#include "harness/model/run_result.hpp"

namespace heapstress {

// The morning's summary: each failure with its state, rate and rerun command, then the changes in speed.
std::string night_text(const RunResult& night);

}  // namespace heapstress
