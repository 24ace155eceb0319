#pragma once

#include <functional>

#include "harness/app/allocator_choice.hpp"
#include "harness/app/result_folder.hpp"
#include "reports/certificate/certificate.hpp"
#include "suites/certify/profile.hpp"

namespace heapstress {

struct CertificationRequest {
  AllocatorChoice allocator;
  ProfileDepth depth = ProfileDepth::kQuick;
  uint64_t seed = 0;
  std::string symbol_prefix;  // of a malloc library; empty to look for the usual ones
  Arguments allowed_kinds;    // findings that are waived

  double timeout_seconds = 0;  // for each case; zero leaves both limits to the profile
  uint64_t max_resident_bytes = 0;
  uint64_t jobs = 2;

  bool stop_at_first_failure = false;  // cuts short what is running, too
  std::string case_id_prefix;          // keeps several certifications in one result folder apart
};

// Gets each case as it ends, one at a time, with absolute paths. Waivers are applied and repeats are folded.
using CaseHandler = std::function<void(const CaseResult&)>;

// Runs the profile that fits the allocator in case folders of `results`, to which it adds no case itself.
// Throws a FileError if the library is unusable, and a UsageError if it rejects a flag.
Certificate certify(const CertificationRequest& request, ResultFolder& results, const CaseHandler& on_case);

}  // namespace heapstress
