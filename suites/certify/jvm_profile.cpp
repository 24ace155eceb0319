// What a JVM must pass beyond the profile of every collector: the stressors that are Java programs.
#include <fmt/format.h>

#include "harness/base/random.hpp"
#include "suites/certify/profile.hpp"

namespace heapstress {
namespace {

std::vector<CaseSpec> java_cases(const std::string& workload, uint32_t count, uint64_t programs,
                                 uint64_t seed) {
  std::vector<CaseSpec> cases;
  for (uint32_t number = 1; number <= count; ++number) {
    CaseSpec& spec =
        cases.emplace_back(CaseSpec{.id = number == 1 ? workload : fmt::format("{}-{}", workload, number),
                                    .workload = workload,
                                    .seed = seed,
                                    .threads = 1,
                                    .iterations = programs});
    for (const char letter : spec.id) spec.seed = derive_seed(spec.seed, letter);
    if (programs <= 2) spec.options["shrink-seconds"] = "8";
  }
  return cases;
}

}  // namespace

Profile jvm_profile(ProfileDepth depth, uint64_t seed) {
  const bool is_full = depth == ProfileDepth::kFull;
  return {{"compiled-code",
           "Java methods see the right heap under the interpreter and both compilers",
           {"jdk"},
           java_cases("java-mutator", is_full ? 16 : 2, is_full ? 12 : 2, seed)},
          {"class-unloading",
           "A class stays loaded while any kind of edge leads to it",
           {"jdk", "metaspace"},
           java_cases("java-loaders", 1, is_full ? 12 : 1, seed)},
          {"heap-growth",
           "A heap that starts small grows for what fits",
           {"jdk"},
           java_cases("java-heap-growth", is_full ? 4 : 1, is_full ? 12 : 1, seed)}};
}

}  // namespace heapstress
