#pragma once

#include <span>
#include <string_view>

namespace heapstress {

// Workloads are written in C, so that each one's source can be handed over as its own reproducer.
struct MallocWorkload {
  std::string_view name;
  std::string_view fault_kind;  // "A1" to "A13"
  std::string_view summary;
  std::string_view function;
  std::string_view source_file;
  bool racy;              // one run may miss the fault
  bool expects_refusals;  // most of its requests are meant to fail
};

std::span<const MallocWorkload> malloc_workloads();

// Throws a UsageError that suggests the nearest name.
const MallocWorkload& find_malloc_workload(std::string_view name);

}  // namespace heapstress
