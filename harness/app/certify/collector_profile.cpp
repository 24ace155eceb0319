#include "harness/app/certify/profile.hpp"

namespace heapstress {

Profile collector_profile(const AllocatorInfo& /*info*/, ProfileDepth depth, uint64_t seed,
                          const std::vector<std::string>& /*flags*/) {
  const CaseSpec fuzz{.id = "graph-fuzz",
                      .workload = "graph-fuzz",
                      .seed = seed,
                      .seconds = depth == ProfileDepth::kQuick ? 5.0 : 1800};
  return {{"heap-integrity", "Reachable objects keep their contents and references", {}, {fuzz}}};
}

}  // namespace heapstress
