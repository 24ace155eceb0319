#pragma once

#include "suites/runner/action_run.hpp"

namespace heapstress {

struct Compilation {
  CaseResult result;
  std::filesystem::path library;  // if it passed
};

// Gives the shared object for these sources: a prebuilt one, a cached one, or a new one from $CXX or g++.
Compilation compile_test(const std::vector<std::filesystem::path>& sources, const ActionRun& run);

}  // namespace heapstress
