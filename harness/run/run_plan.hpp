#pragma once

#include <heapstress/plugin.h>

#include <map>
#include <optional>

#include "harness/model/case_spec.hpp"
#include "harness/plugin/plugin_library.hpp"
#include "harness/run/stressor.hpp"

namespace heapstress {

// A case with all that the user left open decided.
struct RunPlan {
  CaseSpec spec;  // with its threads, time, flags and modes filled in
  const Stressor& stressor;
  std::map<std::string, uint64_t> options;
  uint64_t heap_bytes = 0;
  // The user set no limit, so the run may go on past its time until the stress has happened.
  bool runs_until_proved = false;
};

// In place of the workload's own heap size and flags.
struct HeapChoice {
  uint64_t heap_bytes = 0;
  bool has_workloads_flags = true;
};

// What a case may count on, beside the others that run with it.
uint64_t resident_limit_bytes(const CaseSpec& spec);

// Throws a UsageError for an option or a number that the stressor cannot take.
RunPlan plan_run(const CaseSpec& spec, const Stressor& stressor, const PluginLibrary& library,
                 HeapChoice choice = {});

// The first capability that the plan needs and the plugin lacks.
std::optional<std::string> missing_capability(const RunPlan& plan, const std::set<std::string>& capabilities);

}  // namespace heapstress
