// How much of an instrumented plugin a set of cases reached. Each case leaves a file of the edges that it
// reached, and a last worker, which loads the plugin only to read it, sums them up.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "harness/model/case_result.hpp"

namespace heapstress {

// Edges are 32-bit numbers. Those from here on stand for pairs of sites at which two threads met instead.
constexpr uint32_t kFirstPairNumber = uint32_t{1} << 31;

// Roles of files.
constexpr const char* kEdgesRole = "edges";
constexpr const char* kUnreachedRole = "unreached_functions";  // one on each line

void save_reached_edges(const std::filesystem::path& case_folder, CaseReporter& reporter);
// Reads and removes that file, if the case has one.
std::vector<uint32_t> take_reached_sites(CaseResult& result);
void write_sites(const std::filesystem::path& file, std::span<const uint32_t> sites);

// With the plugin loaded. Identifies the parts "coverage" and, if some of its code is not instrumented,
// "partial".
void summarize_coverage(const std::filesystem::path& edges_file, const std::filesystem::path& case_folder,
                        CaseReporter& reporter);

}  // namespace heapstress
