// The sources of cases for `heapstress stress` and `heapstress run`, parts of which a night uses too.
#pragma once

#include <filesystem>
#include <vector>

#include "harness/base/text.hpp"
#include "harness/campaign/campaign.hpp"
#include "harness/campaign/options.hpp"
#include "harness/model/catalogue.hpp"
#include "suites/engine/selection.hpp"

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

// `heapstress run`: selects tests for each allocator, and runs or lists them. Returns the exit code.
int run_suites(const Options& options, ResultConsumers consumers);

// Rewrites the stress framework's options as ours, "-stressTime 5" as "--time=5".
Arguments translate_stress_options(const Arguments& arguments);
// The same, and jtreg's too, "-conc:4" as "--jobs=4". Each @FILE is replaced by the arguments in it.
Arguments translate_jtreg_options(const Arguments& arguments);

// In all of these, `options.common` holds what the run gives every test. Its flags come before an action's
// own, which so win. Without an allocator there, the collector flag of each action chooses.

std::filesystem::path bundled_suites_folder();
suites::Platform platform_for(const Options& options);
// Warnings go to standard error.
suites::Selection select_and_warn(suites::Criteria criteria, const Options& options);

// Runs the test's actions in order, up to the first failure. Several threads may call at once.
// `case_folder` must exist, and the paths in the result are absolute. Whatever is wrong with the test is its
// verdict; a UsageError or FileError means that these options can run no test.
CaseResult run_test(const suites::TestDescription& test, const Options& options, Campaign& campaign,
                    const std::filesystem::path& case_folder);

JobNeeds needs_of(const suites::TestDescription& test, const Options& options);

}  // namespace heapstress
