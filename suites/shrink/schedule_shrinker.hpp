#pragma once

#include <optional>

#include "harness/instrumented/schedule_choice.hpp"
#include "suites/shrink/shrinker.hpp"

namespace heapstress {

struct ShrunkSchedule {
  ScheduleChoice choice;  // the failing one with the fewest holds; none if the failure needs none
  uint64_t trials = 0;
};

// For an instrumented build. Empty if no schedule failed within the budget.
std::optional<ShrunkSchedule> shrink_schedule(const ShrinkRequest& request, Campaign& campaign);

inline uint64_t hold_count(const ScheduleChoice& choice) { return choice.last_hold + 1 - choice.first_hold; }
constexpr uint64_t kFewHolds = 3;

// Makes the notes on holds the steps and further stacks of the case's failure.
void explain_by_holds(CaseResult& result);

}  // namespace heapstress
