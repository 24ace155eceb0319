#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/base/text.hpp"
#include "harness/base/units.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/supervise/library_file.hpp"
#include "stressors/malloc/catalogue.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {
namespace {

// Gives each collector's case those of the options that its stressor has. A malloc workload judges its own.
void share_out_options(const Options& options, std::vector<CaseSpec>& specs) {
  Arguments known;
  bool has_malloc_case = false;
  for (CaseSpec& spec : specs) {
    has_malloc_case = has_malloc_case || spec.kind == CaseKind::kMalloc;
    if (spec.kind == CaseKind::kMalloc) continue;
    spec.options.clear();
    if (spec.kind == CaseKind::kScript) continue;
    for (const StressorOption& option :
         find_workload(catalogue_with(spec.extensions).stressors, "stressor", spec.workload).options) {
      const std::string spelling = known.emplace_back("--" + option.name);
      const auto given = options.common.options.find(option.name);
      if (given == options.common.options.end()) continue;
      parse_count_in(std::to_string(parse_size_bytes(given->second, spelling)), spelling, option.lowest,
                     option.highest);
      spec.options.insert(*given);
    }
  }
  for (const auto& [name, value] : options.common.options) {
    if (std::ranges::count(known, "--" + name) != 0) {
      for (CaseSpec& spec : specs) {
        if (spec.kind == CaseKind::kMalloc) spec.options.erase(name);
      }
    } else if (!has_malloc_case) {
      std::ranges::copy(option_spellings(kInStress), std::back_inserter(known));
      const std::string owner =
          options.operands.size() == 1 ? options.operands[0] + " has no" : "there is no";
      throw UsageError(fmt::format("{} option '{}'{}", owner, name, suggestion("--" + name, known)));
    }
  }
}

[[noreturn]] void refuse_unsuited(const CaseSpec& spec, const std::string& name) {
  const Allocator& allocator = find_allocator(spec.allocator);
  if (!allocator.is_malloc)
    throw UsageError(fmt::format("{} needs a malloc library, as in '-a glibc'", name));
  if (spec.kind != CaseKind::kScript &&
      std::ranges::count(stressor_names(false, spec.extensions), name) == 0) {
    find_malloc_workload(name);
  }
  if (!inspect_library(allocator.path).has_malloc) {
    throw FileError(
        fmt::format("cannot use {}: it exports neither heapstress_plugin nor malloc", allocator.name));
  }
  throw UsageError(fmt::format("{} needs a collector, and {} is a malloc library", name, allocator.name));
}

// A workload on one allocator, without its id.
CaseSpec case_on(const Options& options, const std::string& allocator, const std::string& workload,
                 bool is_alone) {
  CaseSpec spec = options.common;
  if (!allocator.empty() && find_allocator(allocator).is_malloc) {
    if (is_alone && spec.modes != Modes{})
      throw UsageError(fmt::format("{} is a malloc library, and takes no mode", allocator));
    spec.kind = CaseKind::kMalloc;
    spec.modes = {};
    if (!is_alone) spec.flags.clear();
  }
  spec.workload = workload;
  if (!options.script.empty()) {
    spec.kind = CaseKind::kScript;
    spec.workload = std::filesystem::absolute(workload);
  }
  return with_allocator(spec, allocator);
}

}  // namespace

std::vector<CaseSpec> stress_cases(const Options& options) {
  if (!options.script.empty() && !options.operands.empty()) throw UsageError("--script takes no stressor");
  const Arguments workloads = options.script.empty() ? options.operands : Arguments{options.script};
  const Arguments allocators = allocator_names(options.allocators);
  std::vector<CaseSpec> specs;
  std::set<std::string> served;
  for (const std::string& name : workloads) {
    if (std::ranges::count(workloads, name) > 1)
      throw UsageError(fmt::format("the stressor '{}' is named twice", name));
    const size_t earlier_cases = specs.size();
    for (const std::string& allocator : allocators) {
      CaseSpec spec = case_on(options, allocator, name, allocators.size() == 1);
      if (find_allocator(spec.allocator).is_malloc != (options.script.empty() && is_malloc_workload(name))) {
        if (allocator == allocators.back() && specs.size() == earlier_cases) refuse_unsuited(spec, name);
        continue;
      }
      spec.id = options.script.empty() ? name : std::filesystem::path(name).stem().string();
      if (allocators.size() > 1) spec.id += fmt::format(" [{}]", label_among(allocators, allocator));
      served.insert(allocator);
      specs.push_back(std::move(spec));
    }
  }
  share_out_options(options, specs);
  if (specs.empty()) throw UsageError("name a stressor; 'heapstress list' shows them");
  // An allocator that was asked for by name must not go untested in silence.
  for (const std::string& allocator : allocators) {
    if (served.contains(allocator) || std::ranges::count(options.allocators, "all") != 0) continue;
    refuse_unsuited(case_on(options, allocator, workloads[0], false), workloads[0]);
  }
  return specs;
}

Arguments stressor_names(bool for_malloc, const Arguments& extensions) {
  return for_malloc ? names_from(malloc_workloads(), &MallocWorkload::name)
                    : names_from(catalogue_with(extensions).stressors, &StressorInfo::name);
}

bool is_malloc_workload(const std::string& name) {
  return std::ranges::count(stressor_names(true, {}), name) != 0;
}

const StressorInfo& find_workload(const std::vector<StressorInfo>& workloads, const char* sort,
                                  const std::string& name) {
  const auto found = std::ranges::find(workloads, name, &StressorInfo::name);
  if (found != workloads.end()) return *found;
  throw UsageError(fmt::format("unknown {} '{}'{}", sort, name,
                               suggestion(name, names_from(workloads, &StressorInfo::name))));
}

}  // namespace heapstress
