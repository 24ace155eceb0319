// The worker's side of an instrumented build: it starts the runtime's schedule, and turns what that sees into
// findings and counts.
#pragma once

#include <filesystem>
#include <functional>

#include "harness/model/case_reporter.hpp"
#include "harness/model/case_spec.hpp"

namespace heapstress {

// Whether the supervisor has put the runtime beneath this process, as it does for an instrumented plugin.
bool can_schedule();

// Loads the plugin, and runs `body` with every thread on the case's schedule. `body` gets the case to run.
// After a deadlock it never returns, so `end_process` is called instead, on another thread.
void run_scheduled(const CaseSpec& spec, const std::filesystem::path& case_folder, CaseReporter& reporter,
                   const std::function<void(const CaseSpec&)>& body, void (*end_process)());

}  // namespace heapstress
