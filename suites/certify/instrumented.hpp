// What certification does differently for an instrumented collector.
#pragma once

#include <filesystem>
#include <set>

#include "reports/certificate/certificate.hpp"
#include "suites/certify/profile.hpp"

namespace heapstress {

// The usual profile, thinned to make up for the slower code, after a requirement of many short cases for
// races.
Profile for_instrumented_build(Profile profile, ProfileDepth depth, uint64_t seed);

class ReachedEdges {
 public:
  // Takes the case's file of edges, if it has one.
  void take_from(CaseResult& result);
  // Writes all of them into `folder`, for the case that works out the coverage.
  CaseSpec summarizing_case(const std::filesystem::path& folder) const;

 private:
  std::set<std::string> edges_;
};

void add_coverage(const CaseResult& summary, Certificate& certificate);

}  // namespace heapstress
