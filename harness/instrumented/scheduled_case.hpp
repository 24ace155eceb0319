// The worker's side of an instrumented build: it starts the runtime's schedule, and turns what that sees into
// findings and counts.
#pragma once

#include <filesystem>
#include <functional>

#include "harness/model/case_result.hpp"
#include "harness/model/case_spec.hpp"

namespace heapstress {

// Whether the supervisor has put the runtime beneath this process, as it does for an instrumented plugin.
bool can_schedule();

struct ScheduleOutputs {
  std::filesystem::path case_folder;
  CaseReporter& reporter;
  std::function<void(const Finding&)> on_data_race;  // the case goes on, to show what harm it does
  void (*end_process)();                             // after a deadlock, on a thread of the runtime
};

// Runs `body` with every thread on the case's schedule. `body` gets the case to run, and loads the plugin.
void run_scheduled(const CaseSpec& spec, const ScheduleOutputs& outputs,
                   const std::function<void(const CaseSpec&)>& body);

}  // namespace heapstress
