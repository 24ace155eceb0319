#pragma once

#include <functional>

#include "harness/supervise/run_case.hpp"
#include "suites/engine/scheduler.hpp"
#include "suites/nightly/nightly_options.hpp"

namespace heapstress {

// One allocator with one set of flags.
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
  suites::JobNeeds needs;
  // Of `setup` it uses the deadline and the progress callback. Paths in the result are absolute.
  std::function<CaseResult(uint64_t seed, const std::filesystem::path& case_folder, const WorkerSetup& setup)>
      run;
};

struct NightPlan {
  std::vector<Variant> variants;
  std::vector<PlannedCase> cases;  // the variants take turns, so that a short night reaches them all
  std::string fingerprint;         // of the cases' ids
};

// Throws a UsageError or FileError for a bad allocator or target.
NightPlan plan_night(const NightlyOptions& options);

// Starts each collector once, and throws what it says of flags that it rejects. `folder` is scratch space.
void try_variants(const NightPlan& plan, const std::filesystem::path& folder, uint64_t stop_at_ns);

}  // namespace heapstress
