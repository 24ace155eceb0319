#pragma once

#include "suites/engine/scheduler.hpp"
#include "suites/runner/attempts.hpp"

namespace heapstress {

struct RunOptions {
  suites::Criteria criteria;
  TestSetup setup;
  AttemptPlan attempts;
  suites::Capacity capacity;
  std::string out;
  bool list_only = false;
  bool allow_flaky = false;
};

// Under --status this reads earlier results, so it comes before the result folder is claimed.
RunOptions parse_run_options(const Arguments& arguments);

}  // namespace heapstress
