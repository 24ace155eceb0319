#pragma once

#include "suites/runner/test_runner.hpp"

namespace heapstress {

// Runs a test as often as --repeat and --retries say, and gives one result. That holds the evidence of a
// failed run if there was one. It is flaky if every seed that failed also passed.
CaseResult run_attempts(const suites::TestDescription& test, Options options, Campaign& campaign);

}  // namespace heapstress
