#include <fmt/core.h>

#include <algorithm>

#include "harness/base/random.hpp"
#include "suites/certify/profile.hpp"

namespace heapstress {
namespace {

struct RaceWorkload {
  const char* name;
  uint32_t threads;
  uint64_t iterations;
  uint32_t rounds_for_each_case = 1;
  const char* heap_flag = nullptr;
};

constexpr RaceWorkload kRaceWorkloads[] = {{"lockstep", 3, 80},
                                           {"worker-races", 1, 40},
                                           {"graph-fuzz", 3, 40, 2},
                                           {"lockstep", 4, 50, 2},
                                           {"worker-races", 2, 20},
                                           {"passing-threads", 3, 10},
                                           {"worker-races", 1, 2, 2, "-Xmx64m"}};

// They are short, because a schedule favours the sites that it has seldom met.
std::vector<CaseSpec> race_cases(uint32_t rounds, uint64_t seed) {
  std::vector<CaseSpec> cases;
  for (uint32_t round = 0; round < rounds; ++round) {
    for (const RaceWorkload& workload : kRaceWorkloads) {
      if (round % workload.rounds_for_each_case != 0) continue;
      const size_t number = cases.size() + 1;
      CaseSpec spec{.id = fmt::format("{}{}-{}", kScheduleCasePrefix, number, workload.name),
                    .workload = workload.name,
                    .seed = derive_seed(derive_seed(seed, UINT32_MAX), number),
                    .threads = workload.threads,
                    .iterations = workload.iterations};
      if (workload.heap_flag != nullptr) spec.flags = {workload.heap_flag};
      // The harness's inline barriers are not instrumented, so only calls show a barrier's own order.
      spec.modes.calls_only = round % 4 != 3;
      spec.modes.check_every_collection = spec.modes.until_proved = true;
      // A race in the collector's own memory may hide behind the zeros or old values that malloc leaves
      // there.
      if (round % 3 != 2) spec.environment["GLIBC_TUNABLES"] = kRubbishInMalloc;
      // Naming the frames of events takes as long as the case.
      spec.checks_events = round % 8 == 1;
      cases.push_back(std::move(spec));
    }
  }
  return cases;
}

// These must end within seconds, or have the collector go through gigabytes, a word at a time.
bool needs_fast_code(const CaseSpec& spec) {
  return spec.seconds > 0 || spec.workload == "vast-heap" || spec.workload == "huge-arrays";
}

// A case that has too few iterations for its stress goes on until it has happened.
void thin_out(Requirement& requirement) {
  constexpr size_t kMostCases = 2;
  constexpr uint64_t kManyIterations = 100, kSlowdown = 4;
  std::vector<CaseSpec>& cases = requirement.cases;
  cases.resize(std::min(cases.size(), kMostCases));
  for (CaseSpec& spec : cases) {
    if (spec.iterations >= kManyIterations && spec.modes.until_proved) spec.iterations /= kSlowdown;
  }
}

}  // namespace

Profile for_instrumented_build(Profile profile, ProfileDepth depth, uint64_t seed) {
  constexpr uint32_t kRoundsInQuick = 24, kRoundsInFull = 1000;
  const uint32_t rounds = depth == ProfileDepth::kQuick ? kRoundsInQuick : kRoundsInFull;
  for (Requirement& requirement : profile) std::erase_if(requirement.cases, needs_fast_code);
  if (depth == ProfileDepth::kQuick) std::ranges::for_each(profile, thin_out);
  profile.push_back({"schedules",
                     "No order of the threads, and no delay of a store, breaks the heap",
                     {},
                     race_cases(rounds, seed)});
  return profile;
}

}  // namespace heapstress
