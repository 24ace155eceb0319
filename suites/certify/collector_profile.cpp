// What a collector must pass. Every case is bounded by work, and goes on while its stress has not happened,
// so a busy machine tests no less.
//
// A third of the profile is graph-fuzz, in many short runs, since each seed draws other moves, flags and
// modes. The rest aims at one kind of fault at a time. Where the plugin can be stepped, most cases are
// deterministic: its concurrent phases then interleave with the mutators at the seed's choice, and a failure
// replays exactly.

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "harness/base/random.hpp"
#include "harness/base/units.hpp"
#include "harness/plugin/heap_flags.hpp"
#include "suites/certify/profile.hpp"

namespace heapstress {
namespace {

using Cases = std::vector<CaseSpec>;

Cases joined(const std::vector<Cases>& lists) {
  Cases all;
  for (const Cases& cases : lists) all.insert(all.end(), cases.begin(), cases.end());
  return all;
}

// Iterations are those of the quick profile, summed over threads.
class CollectorCases {
 public:
  CollectorCases(const AllocatorInfo& info, ProfileDepth depth, uint64_t seed,
                 const std::vector<std::string>& flags)
      : is_full_(depth == ProfileDepth::kFull),
        can_step_(info.capabilities.contains("stepping")),
        uses_handles_(info.capabilities.contains("handles")),
        heap_factor_((max_heap_bytes_for(flags, kUsualHeapBytes) - 1) / kUsualHeapBytes + 1),
        seed_(seed) {}

  // Threads run free. The full profile repeats the case with more threads, and half the time with swarm
  // modes.
  Cases racing(const std::string& workload, uint32_t threads, uint64_t iterations) {
    Cases cases;
    for (uint32_t run = 0; run < (is_full_ ? kRunsInFull : 1); ++run) {
      cases.push_back(make(workload, threads << (run % 3), iterations));
      cases.back().modes.swarm = run % 2 == 1;
    }
    return cases;
  }

  // For a workload that waits for the heap to fill, which takes longer in a large one.
  Cases filling(const std::string& workload, uint32_t threads, uint64_t iterations) {
    return racing(workload, threads, iterations * heap_factor_);
  }

  // For a workload that brings about its own collections, and so proves its stress in few iterations.
  Cases probing(const std::string& workload, uint32_t threads, uint64_t iterations) {
    return racing(workload, threads,
                  uses_handles_ ? std::max<uint64_t>(2, iterations / kHandleCost) : iterations);
  }

  // The same, but deterministic if the plugin allows.
  Cases stepped(const std::string& workload, uint32_t threads, uint64_t iterations) {
    Cases cases = probing(workload, threads, iterations);
    for (CaseSpec& spec : cases) spec.modes.deterministic = can_step_;
    return cases;
  }

  // For a workload whose point is its size, and which gains nothing from more of the same. A virtual machine,
  // where each operation is a dear call, gets it only in the full profile.
  Cases once(const std::string& workload, uint64_t iterations) {
    if (uses_handles_ && !is_full_) return {};
    CaseSpec spec = make(workload, 1, iterations);
    spec.iterations = iterations;
    return {spec};
  }

  // A second look at a kind that other cases cover. A virtual machine has no time for it in the quick
  // profile.
  Cases optional(const Cases& cases) const { return uses_handles_ && !is_full_ ? Cases{} : cases; }

  // For a workload that must know all that is in the heap, or every flag of the collector.
  Cases direct_only(const Cases& cases) const { return uses_handles_ ? Cases{} : cases; }

  // A barrier that the harness runs inline has a twin in the plugin's calls, with an order of its own.
  Cases through_calls(Cases cases) const {
    for (CaseSpec& spec : cases) spec.modes.calls_only = true;
    return uses_handles_ ? Cases{} : cases;
  }

  // `runs` times the same, or only once for a virtual machine, which takes a second to start.
  template <typename MakeCases>
  Cases repeated(uint32_t runs, MakeCases make_cases) {
    std::vector<Cases> lists(uses_handles_ ? 1 : runs);
    for (uint32_t run = 0; run < lists.size(); ++run) lists[run] = make_cases(run);
    return joined(lists);
  }

  Cases fuzzing(uint32_t runs, const std::vector<uint32_t>& thread_counts, bool is_stepped) {
    const uint64_t iterations = uses_handles_ ? 1600 : 400;  // for as many collections
    return repeated(runs * (is_full_ ? kRunsInFull : 1), [&](uint32_t run) {
      CaseSpec spec = make("graph-fuzz", thread_counts[run % thread_counts.size()], iterations);
      spec.modes.swarm = true;
      spec.modes.deterministic = is_stepped && can_step_;
      return Cases{spec};
    });
  }

 private:
  static constexpr uint32_t kRunsInFull = 18;
  static constexpr uint64_t kWorkFactorInFull = 8;
  static constexpr uint64_t kHandleCost = 8;
  static constexpr uint64_t kUsualHeapBytes = 64 * kMiB;

  CaseSpec make(const std::string& workload, uint32_t threads, uint64_t iterations) {
    const uint32_t number = ++cases_of_workload_[workload];
    if (is_full_) iterations *= kWorkFactorInFull;
    CaseSpec spec{.id = number == 1 ? workload : fmt::format("{}-{}", workload, number),
                  .workload = workload,
                  .seed = seed_,
                  .threads = threads,
                  .iterations = (iterations + threads - 1) / threads,
                  .modes = {.until_proved = true}};
    // From its name, so that a case keeps its seed when others are added.
    for (const char letter : spec.id) spec.seed = derive_seed(spec.seed, letter);
    return spec;
  }

  const bool is_full_, can_step_, uses_handles_;
  const uint64_t heap_factor_;
  const uint64_t seed_;
  std::map<std::string, uint32_t> cases_of_workload_;
};

Cases with_flag(const std::string& flag, Cases cases) {
  for (CaseSpec& spec : cases) spec.flags.push_back(flag);
  return cases;
}

// Certification compares deterministic cases that have the same seed.
Cases twice_each(std::span<const CaseSpec> cases) {
  Cases twice;
  for (const CaseSpec& spec : cases) {
    twice.insert(twice.end(), 2, spec)->id += "-again";
  }
  return twice;
}

Cases with_option(const std::string& name, const std::string& value, Cases cases) {
  for (CaseSpec& spec : cases) spec.options[name] = value;
  return cases;
}

// For a workload that only a fast collector can finish.
Cases within_seconds(double seconds, Cases cases) {
  for (CaseSpec& spec : cases) spec.seconds = seconds;
  return cases;
}

}  // namespace

Profile collector_profile(const AllocatorInfo& info, ProfileDepth depth, uint64_t seed,
                          const std::vector<std::string>& flags) {
  CollectorCases cases(info, depth, seed, flags);
  const Cases fuzzing = cases.fuzzing(24, {1, 2, 1, 3, 2, 4}, true);
  const Cases racing_fuzz = cases.fuzzing(10, {2, 4, 3, 12}, false);
  const auto has = [&](const char* capability) { return info.capabilities.contains(capability); };
  const Cases card_edges =
      joined({cases.stepped("card-edges", 1, 48), cases.through_calls(cases.stepped("card-edges", 2, 48)),
              cases.optional(cases.stepped("card-edges", 1, 48))});
  const Cases marking = joined({cases.stepped("moves-during-marking", 2, 32),
                                cases.optional(cases.probing("moves-during-marking", 2, 24)),
                                cases.optional(cases.stepped("moves-during-marking", 2, 32)),
                                cases.through_calls(cases.probing("moves-during-marking", 3, 24))});
  const Cases card_races =
      joined({cases.through_calls(cases.probing("card-races", 1, has("concurrent") ? 200 : 50)),
              cases.probing("card-races", 1, has("concurrent") ? 200 : 100)});
  const Cases letting_go = cases.stepped("letting-go", 1, 28);
  const Cases sizes = cases.stepped("size-classes", 1, 4);
  const Cases eden = cases.filling("eden-fill", 2, 600);
  const Cases old_fill = cases.racing("old-fill", 2, 16);
  const Cases slot_races = cases.probing("slot-races", 4, 400);
  const auto has_option = [&](std::string_view start) {
    return std::ranges::any_of(
        info.options, [&](const AllocatorOption& option) { return option.spelling.starts_with(start); });
  };
  const bool limits_metaspace = has_option("-XX:MaxMetaspaceSize=");
  const Cases metaspace = cases.racing("metaspace", 2, 300);
  // With a threshold that stays low, threads often need a collection for metadata at the same moment.
  Cases metadata_races = cases.direct_only(with_option(
      "kept-loaders", "8", cases.repeated(3, [&](uint32_t) { return cases.racing("metaspace", 4, 240); })));
  for (const std::string flag :
       {"-XX:MetaspaceSize=1m", "-XX:MinMetaspaceFreeRatio=0", "-XX:MaxMetaspaceFreeRatio=10"}) {
    metadata_races =
        has_option(flag.substr(0, flag.find('=') + 1)) ? with_flag(flag, metadata_races) : Cases{};
  }
  // A thread that wakes from a delay gets a core even if the case has only one.
  for (size_t index = 1; index < metadata_races.size(); ++index)
    metadata_races[index].modes.delay_one_in = 30;
  // An odd seed segments the code cache, and each layout has paths of its own.
  Cases code_caches = cases.repeated(2, [&](uint32_t) { return cases.racing("code-cache", 2, 6); });
  for (size_t index = 1; index < code_caches.size(); index += 2)
    code_caches[index].seed = code_caches[index - 1].seed ^ 1;
  // Four neighbouring seeds try every setting.
  Cases extremes = cases.direct_only(cases.repeated(8, [&](uint32_t run) {
    return run < 4 ? cases.stepped("extreme-flags", 2, 300) : cases.probing("extreme-flags", 2, 300);
  }));
  for (size_t index = 0; index < extremes.size(); ++index)
    extremes[index].seed = extremes[index / 4 * 4].seed / 4 * 4 + index % 4;
  Cases promises =
      cases.direct_only(joined({cases.stepped("promises", 1, 5), cases.probing("promises", 1, 5)}));
  for (size_t index = 1; index < promises.size(); index += 2)
    promises[index].seed = promises[index - 1].seed ^ 1;
  const Cases metaspace_limit =
      has("metaspace") && limits_metaspace && !has("handles") && !has("conservative")
          ? cases.stepped("metaspace-limit", 1, 12)
          : Cases{};
  const Cases pin_limit = has("pin") ? cases.stepped("pin-limit", 1, 8) : Cases{};
  const Cases huge_in_marking =
      has("generational") ? cases.stepped("humongous-during-marking", 1, 12) : Cases{};
  const Cases overflow =
      has("force") && has("breakpoints") ? cases.stepped("mark-stack-overflow", 1, 6) : Cases{};

  return {
      {"graph", "Reachable objects keep their identity, payload and edges", {}, fuzzing},
      {"accounting",
       "The sizes, counts and causes that are reported agree with the heap",
       {},
       cases.stepped("accounting", 1, has("handles") ? 2 : 8)},
      {"promises", "The collector does what its capabilities, tables and flags say", {}, promises},
      {"flags", "The heap holds under flags at the ends of their ranges", {}, extremes},
      {"steady-state",
       "The collector's own memory levels off",
       {},
       cases.direct_only(cases.once("steady-state", 1))},
      {"generational",
       "References from old objects to young ones are found",
       {"generational"},
       joined({card_edges, cases.racing("remembered-set", 2, 40),
               cases.optional(cases.stepped("remset-coarsening", 2, 2)),
               cases.optional(cases.filling("gc-old", 2, 60))})},
      {"concurrent",
       "Marking misses nothing that mutators move meanwhile",
       {"concurrent"},
       joined({marking, huge_in_marking, overflow})},
      {"roots",
       "Every kind of root keeps its object",
       {},
       // More roots of each kind than one range holds.
       joined({with_option("roots", "1100", cases.stepped("roots", 1, 4)), cases.probing("roots", 12, 24)})},
      {"reclamation",
       "Garbage is freed, and so is what it took of a limit",
       {},
       joined({letting_go, cases.stepped("reclamation", 1, 2), metaspace_limit, pin_limit})},
      {"allocation", "New objects are zeroed, aligned and apart", {}, joined({sizes, eden})},
      {"races",
       "Nothing is lost while threads race with each other and the collector",
       {},
       joined({racing_fuzz, cases.optional(cases.probing("lockstep", 3, 300)),
               cases.optional(cases.probing("polling", 2, 32))})},
      {"threads",
       "Threads that attach and detach while others run, or that store into one object, lose nothing",
       {},
       joined({cases.repeated(
                   5, [&](uint32_t run) { return cases.stepped("passing-threads", 1 + run % 2, 80); }),
               cases.optional(cases.probing("passing-threads", 4, 120)),
               cases.optional(cases.probing("neighbour-stores", 2, 800))})},
      {"events", "Events agree with the collections, and carry the right stacks", {"events"}, eden},
      {"exhaustion",
       "What fits is allocated, and the heap survives running out of memory",
       {},
       joined({cases.stepped("fragmentation", 1, 3),
               cases.racing("to-space-exhaustion", 2, has("handles") ? 2 : 4)})},
      {"rare-paths",
       "Pins, hashes, weak references, finalizers and code roots hold on a collector's rare paths",
       {},
       joined({cases.stepped("rare-paths", 1, 96), cases.optional(cases.probing("rare-paths", 2, 96))})},
      {"pending-work",
       "Work that is left for the next collection does no harm to memory that has been reused",
       {},
       joined({cases.stepped("pending-work", 1, 48), cases.optional(cases.probing("pending-work", 2, 64))})},
      {"impossible-requests",
       "A request that can never fit is refused, and the heap works as before",
       {},
       cases.stepped("impossible-requests", 1, has("handles") ? 56 : 28)},
      {"card-races", "No store is lost while the collector cleans cards", {"generational"}, card_races},
      {"moving",
       "Moved objects exist once, and every reference follows them",
       {"moving"},
       joined({cases.probing("copy-races", 1, 400), cases.optional(cases.probing("worker-races", 1, 40)),
               cases.optional(cases.probing("copy-races", 1, 1600)), fuzzing})},
      {"ephemeron",
       "An ephemeron's value lives as long as its key",
       {"ephemeron"},
       joined({cases.stepped("ephemeron-chains", 1, 48), fuzzing})},
      {"weak",
       "A weak reference is cleared only when its target is dead, and its memory is reused",
       {"weak"},
       joined({cases.probing("weak-churn", 1, has("handles") ? 2 : 48), letting_go, fuzzing})},
      {"finalizer",
       "A dead object is finalized once, and intact",
       {"finalizer"},
       joined({letting_go, cases.stepped("revival", 1, 16), fuzzing})},
      {"pin", "A pinned object stays alive and in place", {"pin"}, joined({letting_go, fuzzing})},
      {"bulk", "Array copies and clones have their barriers", {"bulk"}, fuzzing},
      {"atomic",
       "Exchanges are atomic, and have their barriers",
       {"atomic"},
       joined({slot_races, racing_fuzz})},
      {"identity-hash", "An identity hash never changes", {"identity-hash"}, joined({sizes, fuzzing})},
      {"large-objects", "Large objects live and die rightly", {}, cases.filling("humongous", 2, 60)},
      {"tracing", "Long chains are traced to their end", {}, cases.probing("deep-chains", 1, 4)},
      {"long-lived",
       "Long-lived garbage is collected",
       {},
       joined({old_fill, cases.optional(cases.racing("threshold-swings", 2, 4))})},
      {"metaspace",
       "Dead loaders are unloaded, and live ones are not",
       {"metaspace"},
       joined({metaspace, metadata_races})},
      {"code-cache",
       "Blobs keep their code and roots, and freed space is reused",
       {"code-cache"},
       code_caches},
      {"string-dedup",
       "Only equal strings share a value",
       {"string-dedup"},
       cases.filling("string-dedup", 2, 300)},
      {"jdk8-log",
       "The log of -XX:+PrintGCDetails has what its level calls for",
       {"jdk8-log"},
       with_flag("-XX:+PrintGCDetails", cases.stepped("letting-go", 1, 8))},
      {"unified-log",
       "The log of -Xlog:gc* has what its level calls for",
       {"unified-log"},
       with_flag("-Xlog:gc*", cases.stepped("letting-go", 1, 8))},
      {"stepping",
       "A deterministic run follows from its seed",
       {"stepping"},
       // Many fuzzing seeds hold every cycle, which hides its timing. In old-fill the cycles run by
       // themselves.
       joined({twice_each(cases.stepped("old-fill", 2, 16)),
               twice_each(std::span(fuzzing).first(std::min<size_t>(8, fuzzing.size())))})},
      {"breakpoints", "A cycle can be held at each of its phases", {"concurrent", "breakpoints"}, marking},
      {"force",
       "The heap survives failed copies and overflows on demand",
       {"force"},
       joined({letting_go, overflow})},
      {"placement",
       "Objects that outlive the young generation are reported as old",
       {"placement", "generational"},
       old_fill},
      {"counters", "The counters agree with the events", {"counters", "events"}, eden},
      {"resizing",
       "Objects outlast a heap that grows, shrinks and idles",
       {},
       cases.racing("heap-resizing", 2, 8)},
      {"vast-heap",
       "Offsets past 2^32 work, in a heap that is mostly untouched",
       {},
       cases.once("vast-heap", 15)},
      {"huge-arrays", "Arrays of more than 2^28 bytes work", {}, cases.once("huge-arrays", 2)},
      {"large-counts",
       "Counts past 2^16, and more than 2^32 allocated bytes, work",
       {},
       joined({cases.once("large-counts", 7),
               within_seconds(depth == ProfileDepth::kFull ? 300 : 4, cases.once("many-collections", 258))})},
  };
}

}  // namespace heapstress
