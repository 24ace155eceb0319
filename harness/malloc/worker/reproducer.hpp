#pragma once

#include <filesystem>

#include "harness/malloc/worker/call_shrinker.hpp"

namespace heapstress::malloc_worker {

// Writes the shortest program that is seen to fail on the library and to pass on glibc, and names it in the
// symptom's finding. A deliberate crash gets its identity from that program. If no program fails, the file
// holds the command that runs the case again.
void write_reproducer(Symptom& symptom, const Outcome& outcome, const HostSpec& host,
                      const std::string& rerun_command, const std::filesystem::path& folder,
                      ShrinkingBudget budget);

}  // namespace heapstress::malloc_worker
