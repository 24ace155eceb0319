#pragma once

#include "suites/engine/description.hpp"

namespace heapstress::suites {

// Reads the words after @run, as "main/othervm/timeout=30", "-Xmx32m", "Name". Throws TagError.
Action parse_action(const std::vector<std::string>& words, int line);

}  // namespace heapstress::suites
