#pragma once

#include <map>
#include <set>

#include "reports/certificate/certificate.hpp"
#include "suites/certify/profile.hpp"

namespace heapstress {

// Turns the results of a profile's cases into the standing of its requirements.
class Assessment {
 public:
  explicit Assessment(const std::vector<std::string>& allowed_kinds)
      : allowed_kinds_(allowed_kinds.begin(), allowed_kinds.end()) {}

  // Returns the result as it is to be shown: passed if all that failed it is waived and, with `fold`, without
  // the findings of earlier cases. A fault is known by the file name of its reproducer.
  CaseResult add(CaseResult result, bool fold);

  // Fills in the requirements, the waivers and the situations that were never reached.
  void complete(Certificate& certificate, const Profile& profile,
                const std::set<std::string>& capabilities) const;

 private:
  bool breaks_unwaived(const Finding& finding) const;
  std::string fault_name(const Finding& finding) const;
  void fold_repeats(CaseResult& result);
  RequirementResult assess(const Requirement& requirement, const Profile& profile) const;

  std::set<std::string> allowed_kinds_;
  std::map<std::string, CaseResult> results_;                               // by id, as they were added
  std::map<std::string, std::pair<std::string, Finding>> first_sightings_;  // by fault: case id and finding
};

// The first capability that a requirement needs and the allocator lacks, or "".
std::string missing_capability(const Requirement& requirement, const std::set<std::string>& capabilities);

}  // namespace heapstress
