// A heap size or a flag that the user never chose must not end the command, or take the machine's memory.
#pragma once

#include <functional>

#include "harness/run/execution.hpp"

namespace heapstress {

using ExecutionFactory = std::function<Execution*(const RunPlan& plan)>;

// Makes the execution of `plan`, which came from `spec`. If the plugin refuses its heap, it is asked again
// without the workload's flags, and with other sizes unless the user gave one. What it refuses then is the
// user's own.
//
// In a vast heap that the user did not choose, a thread watches resident memory from the start. It calls
// `end_worker` after it has skipped the case or reported a finding.
Execution* fit_heap(const CaseSpec& spec, const RunPlan& plan, const PluginLibrary& library,
                    CaseReporter& reporter, const ExecutionFactory& make_execution, void (*end_worker)());

}  // namespace heapstress
