#pragma once

#include <filesystem>
#include <optional>

#include "harness/campaign/campaign.hpp"
#include "harness/instrumented/schedule_choice.hpp"

namespace heapstress {

struct ShrinkRequest {
  Replay replay;
  std::filesystem::path folder;  // for its trials, which it removes
  double budget_seconds = 60;
  uint64_t jobs = 1;
};

struct Shrunk {
  Replay replay;       // a script, which has failed with the same kind of finding
  std::string origin;  // a sentence on the run that its operations came from
  uint64_t original_operations = 0;
  uint64_t trials = 0;
  bool ran_out_of_time = false;
  uint64_t final_runs = 0, final_failures = 0;  // of the result, to see whether it always fails

  bool is_flaky() const { return final_failures < final_runs; }
};

// Whether the case is made of operations at all. A malloc finding's reproducer is minimal as it is.
bool can_shrink(const Replay& replay);

// Empty if no run in which the threads take turns gave that kind of finding within the budget.
std::optional<Shrunk> shrink(const ShrinkRequest& request, Campaign& campaign);

// One sentence for each of the first hundred operations, as "r0[5] = r1".
std::vector<std::string> readable_steps(const Shrunk& shrunk);

// A .test file for `heapstress run` that holds the script.
std::string shrunk_test(const Shrunk& shrunk);
std::string rerun_of_shrunk(const Shrunk& shrunk, const std::string& test_file);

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
