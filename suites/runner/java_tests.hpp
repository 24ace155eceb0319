#pragma once

#include <optional>
#include <set>

#include "suites/runner/action_run.hpp"

// Java tests belong to the user's own jtreg, which builds them, runs them and judges their @requires.
namespace heapstress {

// `folder` exists, and gets jtreg's work folder. The test is skipped if jtreg cannot run it, which says why.
CaseResult run_java_test(const suites::TestDescription& test, const Options& options, Campaign& campaign,
                         const std::filesystem::path& folder);

// Those of the tests that jtreg would leave out for their @requires. Nothing if there is no jtreg to ask.
std::optional<std::set<const suites::TestDescription*>> refused_by_jtreg(
    const std::vector<const suites::TestDescription*>& tests, const Options& options);

// What that JDK's launcher prints of its properties and flags under the run's flags. Asks once for each.
const std::string& ask_jvm(const std::string& jdk_home, const Options& options);

}  // namespace heapstress
