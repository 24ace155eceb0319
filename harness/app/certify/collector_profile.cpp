// What a collector must pass. Every case is bounded by work, so a busy machine tests no less.
//
// Most of the profile is graph-fuzz, in many short runs, since each seed draws other moves, flags and modes.
// Where the plugin can be stepped, most of those are deterministic: its concurrent phases then interleave
// with the mutators at the seed's choice, and a failure replays exactly.

#include <fmt/core.h>

#include "harness/app/certify/profile.hpp"
#include "harness/base/random.hpp"

namespace heapstress {
namespace {

class CollectorCases {
 public:
  CollectorCases(const AllocatorInfo& info, ProfileDepth depth, uint64_t seed)
      : info_(info), is_full_(depth == ProfileDepth::kFull), seed_(seed) {}

  // `iterations` is the sum over threads in the quick profile.
  std::vector<CaseSpec> stressor(const std::string& name, uint32_t threads, uint64_t iterations) {
    std::vector<CaseSpec> cases;
    for (uint32_t run = 0; run < (is_full_ ? kRunsInFull : 1); ++run) {
      const uint32_t run_threads = threads << (run % 3);
      cases.push_back(make(name, run_threads, iterations * (is_full_ ? kWorkFactorInFull : 1)));
      cases.back().modes.swarm = run % 2 == 1;
    }
    return cases;
  }

  std::vector<CaseSpec> fuzzing(uint32_t quick_runs, bool deterministic) {
    constexpr uint32_t kThreads[] = {1, 2, 1, 3, 2, 4};
    constexpr uint64_t kIterations = 500;
    // A JVM takes a second to start, and many times as long for each operation.
    const uint32_t runs = has("handles") ? 1 : quick_runs;
    std::vector<CaseSpec> cases;
    for (uint32_t run = 0; run < runs * (is_full_ ? kRunsInFull : 1); ++run) {
      const uint32_t threads = deterministic ? kThreads[run % std::size(kThreads)] : 2 + run % 3;
      cases.push_back(make("graph-fuzz", threads, kIterations * (is_full_ ? kWorkFactorInFull : 1)));
      cases.back().modes = {.swarm = true, .deterministic = deterministic};
    }
    return cases;
  }

  bool has(const std::string& capability) const { return info_.capabilities.contains(capability); }

 private:
  static constexpr uint32_t kRunsInFull = 24;
  static constexpr uint64_t kWorkFactorInFull = 8;

  CaseSpec make(const std::string& workload, uint32_t threads, uint64_t iterations) {
    const uint32_t number = ++cases_of_workload_[workload];
    return {.id = number == 1 ? workload : fmt::format("{}-{}", workload, number),
            .workload = workload,
            .seed = derive_seed(seed_, ++cases_),
            .threads = threads,
            .iterations = (iterations + threads - 1) / threads};
  }

  const AllocatorInfo& info_;
  const bool is_full_;
  const uint64_t seed_;
  uint64_t cases_ = 0;
  std::map<std::string, uint32_t> cases_of_workload_;
};

}  // namespace

Profile collector_profile(const AllocatorInfo& info, ProfileDepth depth, uint64_t seed,
                          const std::vector<std::string>& /*flags*/) {
  CollectorCases cases(info, depth, seed);
  const bool steps = cases.has("stepping");
  const auto stepped = steps ? cases.fuzzing(36, true) : std::vector<CaseSpec>{};
  const auto racing = cases.fuzzing(steps ? 12 : 24, false);
  const auto& fuzzing = steps ? stepped : racing;
  const auto eden = cases.stressor("eden-fill", 2, 600);
  const auto reclamation = cases.stressor("reclamation", 1, 4);
  const auto far_references = cases.stressor("remembered-set", 2, 80);

  return {
      {"graph", "Reachable objects keep their identity, payload and edges", {}, fuzzing},
      {"races",
       "The same holds while threads race with each other and the collector",
       {},
       racing,
       {"lost-write"}},
      {"allocation",
       "New objects are zeroed, aligned and apart",
       {},
       eden,
       {"not-zeroed", "overlap", "misplaced-object"}},
      {"reclamation",
       "Garbage is freed, and what fits is allocated",
       {},
       reclamation,
       {"not-reclaimed", "false-exhaustion"}},
      {"roots", "Every kind of root keeps its object", {}, cases.stressor("roots", 2, 8)},
      {"large-objects", "Large objects live and die rightly", {}, cases.stressor("humongous", 2, 60)},
      {"exhaustion",
       "The heap survives running out of memory",
       {},
       cases.stressor("to-space-exhaustion", 2, 4)},
      {"long-lived", "Long-lived garbage is collected", {}, cases.stressor("old-fill", 2, 16)},
      {"generational",
       "References from old objects to young ones are found",
       {"generational"},
       far_references},
      {"moving",
       "Moved objects exist once, and every reference follows them",
       {"moving"},
       fuzzing,
       {"duplicated-object"}},
      {"concurrent", "Marking misses nothing that mutators move meanwhile", {"concurrent"}, fuzzing},
      {"weak", "A weak reference is cleared only when its target is dead", {"weak"}, fuzzing, {"wrong-weak"}},
      {"ephemeron",
       "An ephemeron's value lives as long as its key",
       {"ephemeron"},
       fuzzing,
       {"wrong-ephemeron"}},
      {"finalizer",
       "A dead object is finalized once, and intact",
       {"finalizer"},
       fuzzing,
       {"wrong-finalizer"}},
      {"pin", "A pinned object stays alive and in place", {"pin"}, fuzzing, {"broken-pin"}},
      {"bulk", "Array copies and clones have their barriers", {"bulk"}, fuzzing},
      {"atomic", "Exchanges are atomic, and have their barriers", {"atomic"}, racing},
      {"identity-hash", "An identity hash never changes", {"identity-hash"}, fuzzing, {"hash-changed"}},
      {"metaspace",
       "Dead loaders are unloaded, and live ones are not",
       {"metaspace"},
       cases.stressor("metaspace", 2, 300),
       {"early-unload", "corrupted-metadata"}},
      {"code-cache",
       "Blobs keep their code and roots, and freed space is reused",
       {"code-cache"},
       cases.stressor("code-cache", 2, 8),
       {"corrupted-code", "wrong-code-heap"}},
      {"string-dedup",
       "Only equal strings share a value",
       {"string-dedup"},
       cases.stressor("string-dedup", 2, 300)},
      {"events",
       "Events agree with the collections, and carry the right stacks",
       {"events"},
       eden,
       {"missing-event", "doubled-event", "invented-event", "event-order", "missing-stack", "wrong-stack",
        "wrong-thread", "wrong-cause", "wrong-mmu"}},
  };
}

}  // namespace heapstress
