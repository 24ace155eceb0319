#include <fmt/format.h>

#include <algorithm>

#include "stressors/malloc/catalogue.hpp"
#include "suites/certify/profile.hpp"

namespace heapstress {
namespace {

// Two cases run at a time, so this makes half an hour.
constexpr double kFullProfileCaseSeconds = 3600;
constexpr double kLastRoundSeconds = 600;

struct MallocPromise {
  std::string_view fault_kind;
  std::string_view name;
  std::string description;
};

const MallocPromise kMallocPromises[] = {
    {"A12", "entry-points", "Every entry point comes from the library"},
    {"A5", "failure-reports", "A failure is reported as C, C++ and POSIX say"},
    {"A4", "size-arithmetic", "Impossible sizes are refused"},
    {"A2", "alignment", "Blocks have the alignment that was asked for"},
    {"A13", "resizing", "realloc keeps the contents, and the old block when it fails"},
    {"A1", "no-overlap", "Live blocks are as large as they claim, do not overlap and keep their contents"},
    {"A3", "zeroing", "calloc returns zeroed bytes"},
    {"A6", "exhaustion", "Exhaustion gives null and leaves live blocks intact"},
    {"A10", "thread-life", "Threads start and end without a crash or a leak"},
    {"A9", "remote-frees", "What other threads free is used again"},
    {"A8", "reuse", "Freed space is used again"},
    {"A11", "fork", "The child of a threaded process can allocate"},
    {"A7", "concurrent-frees", "Frees on different threads do not race"},
    {"A14", "general-purpose", "Sizes to 128 MiB and alignments to 2 MiB are served, and realloc resizes"},
    {"A15", "programs", "Ordinary programs run on it"},
};

CaseSpec malloc_case(const MallocWorkload& workload, ProfileDepth depth, uint64_t seed) {
  CaseSpec spec{.id = std::string(workload.name),
                .kind = CaseKind::kMalloc,
                .workload = std::string(workload.name),
                .seed = seed};
  if (depth == ProfileDepth::kFull) {
    spec.options["deep"] = "1";
    spec.seconds = kFullProfileCaseSeconds / static_cast<double>(malloc_workloads().size());
    spec.timeout_seconds = spec.seconds + kLastRoundSeconds;
  }
  return spec;
}

}  // namespace

Profile malloc_profile(ProfileDepth depth, uint64_t seed, bool is_instrumented) {
  Profile profile;
  for (const MallocPromise& promise : kMallocPromises) {
    Requirement& requirement = profile.emplace_back(Requirement{
        .name = fmt::format("{} {}", promise.fault_kind, promise.name), .description = promise.description});
    for (const MallocWorkload& workload : malloc_workloads()) {
      if (is_instrumented && workload.traits == MallocWorkload::kHeld) continue;
      if (workload.fault_kind == promise.fault_kind)
        requirement.cases.push_back(malloc_case(workload, depth, seed));
    }
  }
  for (const MallocWorkload& workload : malloc_workloads()) {
    if (workload.extension.empty()) continue;
    profile.push_back({.name = workload.name,
                       .description = "The workload " + workload.summary,
                       .cases = {malloc_case(workload, depth, seed)}});
  }
  // The first case runs alone, and has nothing to gain from repetition.
  profile.front().cases.front().seconds = 0;
  return profile;
}

}  // namespace heapstress
