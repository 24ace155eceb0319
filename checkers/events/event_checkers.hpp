#pragma once

#include <memory>
#include <vector>

#include "harness/run/checker.hpp"

// Checkers of the event stream. `facts` outlives the checker, and is null for a bare recording, whose first
// and last collections may be cut. Each takes bounded memory and reports a kind of finding only a few times.
namespace heapstress {

// Finds "missing-event", "doubled-event", "invented-event", "event-order" and "dropped-events".
std::unique_ptr<Checker> make_event_count_checker(const RunFacts* facts, FindingSink sink);
// Finds "missing-event" and "doubled-event", of such types as jdk.YoungGarbageCollection.
std::unique_ptr<Checker> make_companion_checker(const RunFacts* facts, FindingSink sink);
// Finds "missing-stack", "wrong-stack", "wrong-thread" and "wrong-cause".
std::unique_ptr<Checker> make_event_stack_checker(const RunFacts* facts, FindingSink sink);
// Finds "wrong-mmu", and notes "wrong-clock".
std::unique_ptr<Checker> make_mmu_checker(const RunFacts* facts, FindingSink sink);

// Finds "wrong-figure" and "missing-event". It must see every event of a G1 or Parallel collector.
std::unique_ptr<Checker> make_figure_checker(const RunFacts* facts, FindingSink sink);

// Those that can judge a bare recording.
std::vector<std::unique_ptr<Checker>> make_event_checkers(const RunFacts* facts, const FindingSink& sink);

}  // namespace heapstress
