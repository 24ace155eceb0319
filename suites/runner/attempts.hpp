#pragma once

#include "harness/app/result_folder.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {

struct AttemptPlan {
  uint64_t repeat = 1;
  uint64_t retries = 0;     // after each failed run, with the same seed
  bool vary_seeds = false;  // between the repetitions of a test that has a mutator
  bool fail_fast = false;
};

// Runs a test as often as the plan says, and gives one result. That holds the evidence of a failed run if
// there was one. It is flaky if every seed that failed also passed.
CaseResult run_attempts(const suites::TestDescription& test, TestSetup setup, const AttemptPlan& plan,
                        ResultFolder& results);

}  // namespace heapstress
