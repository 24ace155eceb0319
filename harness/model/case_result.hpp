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

uint64_t count_in(const Counts& counts, const std::string& name);  // zero if absent
void add_counts(Counts& sum, const Counts& more);                  // of two maxima, the greater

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
  std::string build_id;                            // of the allocator
  std::map<std::string, std::string> identity;     // builds of what the allocator loaded, as "jdk"
  std::map<std::string, std::string> environment;  // the variables that tune the allocator
  uint64_t peak_resident_bytes = 0;
  std::string output;                 // capped; any bytes
  std::vector<std::string> keywords;  // of a test description
  std::optional<bool> selected;       // false if the run was not meant to include it
};

inline bool is_fault(const Finding& finding) { return finding.grade != Grade::kNote; }

// The first finding that is more than a note, or null.
const Finding* deciding_finding(const CaseResult& result);

// It should have had a verdict, and got none. A run with such a case cannot pass.
inline bool is_untested(const CaseResult& result) {
  return result.verdict == Verdict::kNotRun && !result.selected.has_value();
}

}  // namespace heapstress
