#pragma once

#include <string>

#include "harness/model/case_result.hpp"

namespace heapstress {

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
