#include "stressors/malloc/catalogue.hpp"

#include <fmt/core.h>

#include "harness/base/errors.hpp"
#include "harness/base/suggestion.hpp"

namespace heapstress {

std::span<const MallocWorkload> malloc_workloads() {
  enum Traits { PLAIN, RACY, REFUSED };
  static constexpr MallocWorkload kWorkloads[] = {
#define WORKLOAD(function, name, kind, file, traits, summary) \
  {name, kind, summary, #function, file, (traits) == RACY, (traits) == REFUSED},
#include "stressors/malloc/workloads.def"
#undef WORKLOAD
  };
  return kWorkloads;
}

const MallocWorkload& find_malloc_workload(std::string_view name) {
  std::vector<std::string> names;
  for (const MallocWorkload& workload : malloc_workloads()) {
    if (workload.name == name) return workload;
    names.emplace_back(workload.name);
  }
  throw UsageError(fmt::format("'{}' is no workload for a malloc library ('heapstress list' shows them){}",
                               name, suggestion(name, names)));
}

}  // namespace heapstress
