#include "stressors/malloc/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "harness/supervise/library_file.hpp"

namespace heapstress {
namespace {

std::vector<MallocWorkload>& known_workloads() {
  static std::vector<MallocWorkload> workloads = [] {
    std::vector<MallocWorkload> ours = {
#define WORKLOAD(function, name, kind, traits, summary) {name, kind, MallocWorkload::traits, summary},
#include "stressors/malloc/workloads.def"
#undef WORKLOAD
    };
    ours.front().lists_entries = true;
    return ours;
  }();
  return workloads;
}

}  // namespace

std::span<const MallocWorkload> malloc_workloads() { return known_workloads(); }

const MallocWorkload& find_malloc_workload(std::string_view name) {
  std::vector<std::string> names;
  for (const MallocWorkload& workload : malloc_workloads()) {
    if (workload.name == name) return workload;
    names.push_back(workload.name);
  }
  throw UsageError(fmt::format("'{}' is no workload for a malloc library ('heapstress list' shows them){}",
                               name, suggestion(name, names)));
}

std::vector<MallocWorkload> malloc_workloads_in(const std::filesystem::path& library) {
  constexpr std::string_view kPrefix = "heapstress_malloc_workload_";
  std::vector<MallocWorkload> workloads;
  for (const std::string& symbol : inspect_library(library).symbols) {
    if (!symbol.starts_with(kPrefix)) continue;
    std::string name = symbol.substr(kPrefix.size());
    std::ranges::replace(name, '_', '-');
    workloads.push_back({.name = name,
                         .summary = "from " + library.filename().string(),
                         .extension = library,
                         .symbol = symbol});
  }
  std::ranges::sort(workloads, {}, &MallocWorkload::name);
  return workloads;
}

void add_malloc_workloads(const std::filesystem::path& library) {
  for (MallocWorkload& workload : malloc_workloads_in(library)) {
    if (std::ranges::count(known_workloads(), workload.name, &MallocWorkload::name) != 0) {
      throw UsageError(
          fmt::format("{}: there is already a malloc workload '{}'", library.string(), workload.name));
    }
    known_workloads().push_back(std::move(workload));
  }
}

}  // namespace heapstress
