#pragma once

#include <map>
#include <set>

#include "harness/campaign/campaign.hpp"
#include "reports/certificate.hpp"
#include "suites/certify/profile.hpp"

namespace heapstress {

// Turns the results of a profile's cases into the standing of its requirements.
class Assessment {
 public:
  // `waivers` are the values of --allow. Throws a UsageError for one that this sort of allocator cannot need.
  Assessment(Profile profile, bool is_malloc, const Arguments& waivers = {});

  // Makes `result` what is to be recorded: passed if all that failed it is waived, and for a malloc library
  // without the findings of earlier cases. Says how much of it is news.
  Shown add(CaseResult& result);

  // Those that are waived in whichever case they turn up.
  Arguments waived_kinds() const;

  // Fills in the requirements, the waivers, and what was and was not reached.
  void complete(Certificate& certificate, const std::set<std::string>& capabilities,
                const std::string& why_not_run) const;

 private:
  Waiver parse_waiver(const std::string& text) const;
  const Requirement* claimant_of(const std::string& kind) const;
  bool belongs(const Finding& finding, const std::string& case_id, const Requirement& requirement) const;
  bool is_waived(const Finding& finding, const Requirement& requirement) const;
  bool is_waived(const CaseResult& result) const;
  bool ran_to_its_end(const CaseResult& result) const;
  std::string fault_name(const Finding& finding) const;
  void fold_repeats(CaseResult& result);
  RequirementResult assess(const Requirement& requirement, const std::string& why_not_run) const;

  const Profile profile_;
  const bool is_malloc_;
  std::vector<Waiver> waivers_;
  std::map<std::string, CaseResult> results_;                               // by id, as they were added
  std::map<std::string, std::pair<std::string, Finding>> first_sightings_;  // by fault: case id and finding
};

// By its whole name or, as "A2" or "alignment" for "A2 alignment", by one word of it. Null if there is none.
const Requirement* find_requirement(const Profile& profile, const std::string& name);
// The first capability that a requirement needs and the allocator lacks, or "".
std::string missing_capability(const Requirement& requirement, const std::set<std::string>& capabilities);

}  // namespace heapstress
