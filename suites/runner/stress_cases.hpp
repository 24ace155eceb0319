#pragma once

#include <vector>

#include "harness/campaign/options.hpp"
#include "harness/model/catalogue.hpp"

namespace heapstress {

// One case for each stressor that `heapstress stress`, or an `@run stress` line, names, on each allocator
// that it suits. Throws a UsageError for one that suits none, and for an option that none of them has.
std::vector<CaseSpec> stress_cases(const Options& options);

// The workloads for that sort of allocator.
Arguments stressor_names(bool for_malloc, const Arguments& extensions);
bool is_malloc_workload(const std::string& name);
// Throws a UsageError with the nearest valid name.
const StressorInfo& find_workload(const std::vector<StressorInfo>& workloads, const char* sort,
                                  const std::string& name);

}  // namespace heapstress
