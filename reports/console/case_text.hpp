#pragma once

#include <filesystem>
#include <string>

#include "harness/model/case_result.hpp"

namespace heapstress {

// "9.0M allocations, 40 checkpoints, 61 young": the few counts that show a run at a glance.
std::string headline_counts(const Counts& counts);

// Whole lines. Control characters from the case are made harmless.
std::string case_text(const CaseResult& result, const std::filesystem::path& result_folder, bool in_colour);

}  // namespace heapstress
