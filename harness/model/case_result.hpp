#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/finding.hpp"

namespace heapstress {

enum class Verdict { kPassed, kFailed, kCrashed, kTimedOut, kError, kFlaky, kSkipped, kNotRun };

// True for the verdicts that make a run fail.
constexpr bool is_failure(Verdict verdict) {
  return verdict != Verdict::kPassed && verdict != Verdict::kSkipped && verdict != Verdict::kNotRun;
}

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
  std::vector<std::string> flags;
  std::string build_id;                            // of the allocator, in a nightly run
  std::map<std::string, std::string> identity;     // builds of what the allocator loaded, as "jdk"
  std::map<std::string, std::string> environment;  // the variables that tune the allocator
  uint64_t peak_resident_bytes = 0;
  std::string output;                 // capped; any bytes
  std::vector<std::string> keywords;  // of a test description
  std::optional<bool> selected;       // only in a listing
};

}  // namespace heapstress
