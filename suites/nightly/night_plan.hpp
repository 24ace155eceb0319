#pragma once

#include <filesystem>
#include <functional>

#include "harness/campaign/campaign.hpp"

namespace heapstress {

// One allocator with one set of flags and variables.
struct Variant {
  CaseSpec spec;      // all but the workload
  std::string label;  // its name in the history: the same wherever tonight's build lies
  std::string build_id;
};

// One test on one variant. The night runs it again and again with fresh seeds.
struct PlannedCase {
  std::string id;  // "eden-fill [g1 -Xmx32m]"
  std::string test;
  Variant variant;
  JobNeeds needs;
  std::function<CaseResult(Campaign&, uint64_t seed, const std::filesystem::path& case_folder)> run;
};

struct NightPlan {
  std::vector<Variant> variants;
  std::vector<PlannedCase> cases;  // the variants take turns, so that a short night reaches them all
  std::string fingerprint;         // of the cases' ids
};

// Starts each collector once. Throws a UsageError or FileError for a bad allocator, flag or target.
NightPlan plan_night(const Options& options);

}  // namespace heapstress
