#pragma once

#include <string>

#include "harness/model/case_result.hpp"

namespace heapstress {

// How a running case speaks to its supervisor. Any thread may call, and what was said survives a crash.
class CaseReporter {
 public:
  virtual ~CaseReporter() = default;

  virtual void update_counts(const Counts& totals) = 0;  // replaces the counts of these names
  virtual void add_finding(const Finding& finding) = 0;
  virtual void add_file(const std::string& role, const std::string& name_in_case_folder) = 0;
  virtual void skip(const std::string& reason) = 0;
};

}  // namespace heapstress
