#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/model/case_spec.hpp"
#include "harness/model/catalogue.hpp"

namespace heapstress {

enum class ProfileDepth {
  kQuick,  // bounded by work: under twenty seconds on two idle cores
  kFull,   // about half an hour
};

// One promise that an allocator must keep. It is broken if one of its cases fails, unsupported if a
// capability is missing or a case is skipped, and met otherwise.
struct Requirement {
  std::string name;
  std::string description;
  std::vector<std::string> capabilities;  // as in AllocatorInfo; without all of them no case runs
  // Each needs its id, workload, seed and bounds. Certification sets the allocator, puts the user's flags
  // after the case's own, and applies the user's limits. Requirements may share a case: one id runs once.
  std::vector<CaseSpec> cases;
  std::vector<std::string> finding_kinds;  // of an outside checker; finding_kinds.cpp places ours
};

// Cases start in rounds: the first case of every requirement, then the second, and so on. So list the
// cheapest and likeliest to fail first, both among requirements and within each.
using Profile = std::vector<Requirement>;

// An instrumented library delays its own threads, and so does without the cases that hold them.
Profile malloc_profile(ProfileDepth depth, uint64_t seed, bool is_instrumented);

// For an instrumented collector: the usual profile, thinned to make up for the slower code, and a requirement
// of many short cases for races.
Profile for_instrumented_build(Profile profile, ProfileDepth depth, uint64_t seed);
constexpr const char* kScheduleCasePrefix = "schedule-";  // of the ids of the cases that it adds
// Their GLIBC_TUNABLES, which is the profile's doing and so no condition of the certificate.
constexpr const char* kRubbishInMalloc = "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165";

// Joins the profile of any collector that has the capability "jdk".
Profile jvm_profile(ProfileDepth depth, uint64_t seed);

// `flags` are the user's -X flags. Counts named "situation.NAME" that stay zero are listed as never reached.
Profile collector_profile(const AllocatorInfo& info, ProfileDepth depth, uint64_t seed,
                          const std::vector<std::string>& flags);

}  // namespace heapstress
