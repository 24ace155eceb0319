#pragma once

#include <cstdint>

#include "harness/model/case_spec.hpp"

namespace heapstress {

// Which of a case's schedules runs, and which of its holds. It travels in the case's environment, as
// HEAPSTRESS_SCHEDULE=variant:site:first:last, so that replay files and rerun commands have it too.
struct ScheduleChoice {
  uint64_t variant = 0;
  uint64_t only_site = 0;  // zero for every site
  uint64_t first_hold = 1;
  uint64_t last_hold = UINT64_MAX;
};

// Among the parts that a case identifies, if it ran on a schedule.
constexpr const char* kInstrumentedPart = "instrumented";
constexpr const char* kAbandonedPart = "unscheduled";  // and why, if it was
constexpr const char* kScheduleVariable = "HEAPSTRESS_SCHEDULE";

// Throws a UsageError if the variable is malformed.
ScheduleChoice schedule_of(const CaseSpec& spec);
CaseSpec with_schedule(CaseSpec spec, const ScheduleChoice& choice);

}  // namespace heapstress
