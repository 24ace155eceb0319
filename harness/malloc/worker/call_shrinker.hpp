#pragma once

#include <optional>

#include "harness/malloc/worker/call_script.hpp"
#include "harness/malloc/worker/symptoms.hpp"

namespace heapstress::malloc_worker {

// A script, and how it failed when it was last replayed.
struct FailingScript {
  Steps steps;
  ScriptRules rules;
  struct settings settings {};
  Symptom symptom;
  std::shared_ptr<const shared_state> state;
};

// What may still be spent on one reproducer. Time in which the machine is busy with others does not count,
// unless the case's own limit draws near.
struct ShrinkingBudget {
  double seconds;
  uint64_t deadline_ns;
  Observer on_progress;

  bool is_spent() const;
};

// Finds a part of the trace that shows the symptom when it is replayed, and makes it short.
std::optional<FailingScript> shrink_trace(const Steps& trace, const Symptom& symptom, const HostSpec& host,
                                          const pool_limits& pool, ShrinkingBudget& budget);

}  // namespace heapstress::malloc_worker
