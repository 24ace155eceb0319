#pragma once

#include <string>

#include "allocators/kit/report/log/log_output.hpp"
#include "allocators/kit/report/records.hpp"

namespace heapstress::kit {

struct Jdk8TreeStyle {
  bool finest = false;
  bool deduplicates = false;
};

// The rows from Parallel Time to Free CSet.
void append_jdk8_pause_tree(std::string& text, const G1Pause& pause, const LogOutput& output,
                            Jdk8TreeStyle style);

}  // namespace heapstress::kit
