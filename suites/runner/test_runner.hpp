#pragma once

#include <filesystem>

#include "harness/campaign/campaign.hpp"
#include "suites/engine/selection.hpp"

// In all of these, `options.common` holds what the run gives every test. Its flags come before an action's
// own, which so win. Without an allocator there, the collector flag of each action chooses.
namespace heapstress {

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
