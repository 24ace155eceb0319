#pragma once

#include <filesystem>

#include "harness/model/case_reporter.hpp"
#include "harness/model/case_spec.hpp"

namespace heapstress {

// Runs a stressor, benchmark, .cpp test or script on a plugin, once in a process. A failed run leaves its
// threads where they stopped, so the caller must end the process with _exit.
void run_heap_case(const CaseSpec& spec, const std::filesystem::path& case_folder, CaseReporter& reporter);

}  // namespace heapstress
