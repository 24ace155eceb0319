// Our own checkers, in the order in which they see events and checkpoints.

#include "checkers/events/event_checkers.hpp"
#include "checkers/heap/heap_oracle.hpp"
#include "checkers/logs/log_checker.hpp"
#include "harness/worker/registry.hpp"

namespace heapstress {
namespace {

// A benchmark asks only for its collections, which is too little for all but the oracle.
template <auto Make>
std::unique_ptr<Checker> with_all_events(const RunFacts& facts, const FindingSink& sink) {
  return facts.has_all_events ? Make(&facts, sink) : nullptr;
}

// What is known of HotSpot's further events holds only for its collectors, and only if none was left out.
template <auto Make>
std::unique_ptr<Checker> for_hotspot_family(const RunFacts& facts, const FindingSink& sink) {
  const bool applies = (facts.collector == "G1" || facts.collector == "Parallel") && !facts.own_recording;
  return applies ? with_all_events<Make>(facts, sink) : nullptr;
}

const CheckerRegistration kHeap({
    .name = "heap",
    .summary =
        "objects, edges, weak references, finalizers, pins, hashes and reclamation, against the shadow graph",
    .make = [](const RunFacts& facts, const FindingSink& sink) { return make_heap_oracle(facts, sink); },
});

const CheckerRegistration kEventCounts({
    .name = "event-counts",
    .summary = "events against the collector's counters and the bytes allocated",
    .needs = {"events"},
    .make = with_all_events<make_event_count_checker>,
});

const CheckerRegistration kEventCompanions({
    .name = "event-companions",
    .summary = "each collection of a G1 or Parallel has the further events of its kind, once",
    .needs = {"events"},
    .make = for_hotspot_family<make_companion_checker>,
});
const CheckerRegistration kEventFigures({
    .name = "event-figures",
    .summary = "sizes, counts and times in the events of a G1 or Parallel, against each other",
    .needs = {"events"},
    .make = for_hotspot_family<make_figure_checker>,
});
const CheckerRegistration kEventStacks({
    .name = "event-stacks",
    .summary = "frames, thread and cause of the allocations that force collections",
    .needs = {"events"},
    .make = with_all_events<make_event_stack_checker>,
});

const CheckerRegistration kMmu({
    .name = "mmu",
    .summary = "G1MMU events against the pauses and the flags",
    .needs = {"events"},
    .make = with_all_events<make_mmu_checker>,
});

const CheckerRegistration kGcLog({
    .name = "gc-log",
    .summary = "each label of the GC log present at its level and absent below",
    .needs = {"jdk8-log|unified-log"},
    .make =
        [](const RunFacts& facts, const FindingSink& sink) {
          return facts.has_all_events ? make_log_checker(facts, sink) : nullptr;
        },
});

}  // namespace
}  // namespace heapstress
