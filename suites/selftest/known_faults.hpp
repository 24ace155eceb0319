#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/campaign/campaign.hpp"

namespace heapstress {

// An allocator with one deliberate fault, from tests/faulty.
struct KnownFault {
  std::string name;
  std::string kind;   // as "G12"; docs/selftest.md lists them
  std::string sound;  // the allocator that it is a faulty version of
  bool needs_concurrency = false;
  std::string summary;
  std::filesystem::path library;
  std::string caught_by;   // a workload whose cases run first, which saves time and changes no verdict
  bool is_missed = false;  // it stays in the set until the harness catches it
};

// In order of kind. Throws a FileError if there are none, or if a list of them is damaged.
std::vector<KnownFault> installed_faults();

// Those that match one of `patterns`, or all if there is none. A pattern has the shell's wildcards, and is
// matched against names and kinds, ignoring case. Throws a UsageError for one that matches nothing.
std::vector<KnownFault> select_faults(const std::vector<KnownFault>& faults,
                                      const std::vector<std::string>& patterns);

// Certifies a faulty allocator just as `heapstress certify` would, up to the first finding. The result has
// passed if there was one, and then holds that finding and the files of its case.
CaseResult try_to_catch(const KnownFault& fault, Campaign& campaign);

}  // namespace heapstress
