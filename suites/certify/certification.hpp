#pragma once

#include <functional>

#include "harness/campaign/campaign.hpp"
#include "reports/certificate.hpp"
#include "suites/certify/profile.hpp"

namespace heapstress {

struct CertificationRequest {
  CaseSpec common;  // the allocator with its flags and variables, the seed, extensions, and the user's limits
  ProfileDepth depth = ProfileDepth::kQuick;
  Arguments waivers;
  Arguments only_requirements;
  bool fail_fast = false;      // cuts short what is running, too
  std::string case_id_prefix;  // keeps several certifications in one result folder apart
  std::string first_workload;  // its cases run before the others
};

// Gets each case as it ends, one at a time, with absolute paths. Waivers are applied and repeats are folded.
using CaseHandler = std::function<void(const CaseResult&, Shown)>;

// Runs the profile that fits the allocator, and adds no case to the campaign itself. Throws a FileError if
// the library is unusable, and a UsageError if it rejects a flag.
Certificate certify(const CertificationRequest& request, Campaign& campaign, const CaseHandler& on_case);

}  // namespace heapstress
