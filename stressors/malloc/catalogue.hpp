#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace heapstress {

struct MallocWorkload {
  enum Traits {
    kPlain,
    kRacy,     // one run may miss the fault
    kHeld,     // it holds threads within their calls
    kRefused,  // most of its requests are meant to fail
  };

  std::string name;
  std::string_view fault_kind;  // "A1" to "A15"; empty for a user's own
  Traits traits = kPlain;
  std::string summary;
  bool lists_entries = false;  // its counts say which entry points the library owns
  std::string extension;       // the library of a user's own,
  std::string symbol;          // and its function there
};

std::span<const MallocWorkload> malloc_workloads();

// Throws a UsageError that suggests the nearest name.
const MallocWorkload& find_malloc_workload(std::string_view name);

// Those that a library defines with HEAPSTRESS_MALLOC_WORKLOAD. It is not loaded.
std::vector<MallocWorkload> malloc_workloads_in(const std::filesystem::path& library);
// Call it before any thread reads the list.
void add_malloc_workloads(const std::filesystem::path& library);

}  // namespace heapstress
