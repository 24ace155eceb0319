#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "harness/model/finding.hpp"

namespace heapstress {

enum class Verdict { kPassed, kFailed, kCrashed, kTimedOut, kError, kFlaky, kSkipped, kNotRun };

using Counts = std::map<std::string, uint64_t>;

struct CaseResult {
  std::string id;
  std::string allocator;
  uint64_t seed = 0;
  Verdict verdict = Verdict::kNotRun;
  std::string reason;  // why it was skipped, not run or in error
  double seconds = 0;
  Counts counts;
  std::map<std::string, std::string> files;  // by role ("gc_log", "jfr"), relative to the result folder
  std::vector<Finding> findings;
  std::string rerun;  // one shell command
};

}  // namespace heapstress
