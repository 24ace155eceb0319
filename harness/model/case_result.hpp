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

// How a running case speaks to its supervisor. Any thread may call, and what was said survives a crash.
class CaseReporter {
 public:
  virtual ~CaseReporter() = default;

  virtual void update_counts(const Counts& totals) = 0;  // replaces the counts of these names
  // The workload has got further. A case that does not say so for long enough is hung.
  virtual void note_progress() = 0;
  virtual void set_flags(const std::vector<std::string>& flags) = 0;  // all that the allocator got
  // What was tested beyond the allocator's own file, as "jdk" and its release.
  virtual void identify(const std::string& part, const std::string& build) = 0;
  virtual void add_finding(const Finding& finding) = 0;
  virtual void add_file(const std::string& role, const std::string& name_in_case_folder) = 0;
  virtual void skip(const std::string& reason) = 0;  // the allocator lacks a capability
  // The case could not bring its situation about. Unless it has a finding too, it is not-run.
  virtual void leave_untested(const std::string& reason) = 0;
};

}  // namespace heapstress
