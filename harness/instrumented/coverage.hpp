// How much of an instrumented plugin a set of cases reached. Each case leaves a file of the edges that it
// reached, and a last worker, which loads the plugin only to read it, sums them up.
#pragma once

#include <filesystem>

#include "harness/model/case_result.hpp"

namespace heapstress {

// Roles of files. Edges are 32-bit numbers, so files of them can simply be joined.
constexpr const char* kEdgesRole = "edges";
constexpr const char* kUnreachedRole = "unreached_functions";  // one on each line

void save_reached_edges(const std::filesystem::path& case_folder, CaseReporter& reporter);

// With the plugin loaded. Identifies the parts "coverage" and, if some of its code is not instrumented,
// "partial".
void summarize_coverage(const std::filesystem::path& edges_file, const std::filesystem::path& case_folder,
                        CaseReporter& reporter);

}  // namespace heapstress
