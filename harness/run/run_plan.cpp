#include "harness/run/run_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/errors.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/mapped_memory.hpp"
#include "harness/base/random.hpp"
#include "harness/base/text.hpp"
#include "harness/plugin/heap_flags.hpp"

namespace heapstress {
namespace {

constexpr double kDefaultSeconds = 3;
constexpr uint64_t kLeastHeapBytesWithHandles = 16 * kMiB;  // a virtual machine has objects of its own

std::map<std::string, uint64_t> read_options(const CaseSpec& spec, const Stressor& stressor) {
  std::map<std::string, uint64_t> values;
  for (const StressorOption& option : stressor.options) {
    const auto given = spec.options.find(option.name);
    const uint64_t value = given == spec.options.end() ? option.default_value
                                                       : parse_size_bytes(given->second, "--" + option.name);
    if (value < option.lowest || value > option.highest) {
      throw UsageError(fmt::format("--{} must be from {} to {}", option.name, option.lowest, option.highest));
    }
    values[option.name] = value;
  }
  for (const auto& [name, value] : spec.options) {
    if (!values.contains(name)) {
      throw UsageError(
          fmt::format("{} has no option '{}'{}", stressor.name, name, suggestion(name, keys_of(values))));
    }
  }
  return values;
}

// Each mode is off for most seeds, since one that is always on hides the faults that need it off.
Modes with_swarm_modes(Modes modes, uint64_t seed, bool can_force) {
  Random random(derive_seed(seed, UINT32_MAX));
  const auto sometimes = [&](uint64_t& mode, uint32_t lowest, uint32_t highest, bool is_possible) {
    const bool chosen = random.one_in(4);
    const uint32_t value = lowest + random.skewed(highest - lowest);
    if (mode == 0 && chosen && is_possible) mode = value;
  };
  modes.calls_only = random.one_in(4) || modes.calls_only;
  modes.check_every_collection = random.one_in(2) || modes.check_every_collection;
  sometimes(modes.collect_every, 1000, 20000, true);
  sometimes(modes.delay_one_in, 200, 5000, !modes.deterministic);
  sometimes(modes.fail_copy_every, 5, 2000, can_force);
  sometimes(modes.mark_stack_entries, 16, 256, can_force);
  return modes;
}

std::vector<std::string> preferred_flags(const RunPlan& plan, bool has_workloads_flags) {
  std::vector<std::string> flags = {fmt::format("-Xmx{}k", plan.heap_bytes / kKiB)};
  if (plan.stressor.flags != nullptr && has_workloads_flags) {
    const auto sharpening = plan.stressor.flags(plan.heap_bytes, plan.spec.seed);
    flags.insert(flags.end(), sharpening.begin(), sharpening.end());
  }
  // Freed memory often still looks right. But a collector takes other paths when it poisons nothing.
  const bool goes_unpoisoned = plan.spec.modes.swarm && derive_seed(plan.spec.seed, UINT32_MAX - 4) % 4 == 0;
  if (plan.spec.kind != CaseKind::kBenchmark && !goes_unpoisoned)
    flags.emplace_back("-XX:+ZapUnusedHeapArea");
  return flags;
}

// A stressor that would like a large heap makes do with what the machine can spare.
uint64_t usual_heap_bytes(const CaseSpec& spec, const Stressor& stressor, const PluginLibrary& library) {
  constexpr uint64_t kAlwaysAffordableBytes = 96 * kMiB;
  const bool has_handles = library.tables().handles != nullptr;
  uint64_t bytes = std::max(stressor.heap_bytes, has_handles ? kLeastHeapBytesWithHandles : 0);
  if (bytes <= kAlwaysAffordableBytes || spec.kind != CaseKind::kStressor) return bytes;
  bytes = std::min(bytes, address_space_limit_bytes() / 8);
  // A plugin without -Xms may ask for its heap, or twice that, as plain memory, and never expect a refusal.
  const auto is_initial_size = [](const hs_option& option) {
    return option.name == std::string_view("InitialHeapSize");
  };
  if (std::ranges::none_of(declared_options(library.core()), is_initial_size))
    bytes = std::min(bytes, usable_memory_bytes() / 5 * 2);
  if (bytes <= kVastHeapBytes || has_handles) bytes = std::min(bytes, resident_limit_bytes(spec) / 4 * 3);
  return std::max(bytes / kMiB * kMiB, kAlwaysAffordableBytes);
}

}  // namespace

uint64_t resident_limit_bytes(const CaseSpec& spec) {
  return spec.max_resident_bytes != 0 ? spec.max_resident_bytes : usable_memory_bytes() / 3;
}

RunPlan plan_run(const CaseSpec& spec, const Stressor& stressor, const PluginLibrary& library,
                 HeapChoice choice) {
  if (choice.heap_bytes == 0) choice.heap_bytes = usual_heap_bytes(spec, stressor, library);
  RunPlan plan{spec, stressor, read_options(spec, stressor),
               max_heap_bytes_for(spec.flags, choice.heap_bytes)};
  if (spec.threads == 0) plan.spec.threads = stressor.threads;
  if (spec.kind == CaseKind::kScript) {
    plan.spec.threads = stressor.threads;
    plan.spec.modes.deterministic = true;
  }
  if (plan.spec.threads > kMaxThreads) throw UsageError(fmt::format("the limit is {} threads", kMaxThreads));
  plan.runs_until_proved = spec.seconds == 0 && spec.iterations == 0 && spec.total_iterations == 0;
  if (plan.runs_until_proved) plan.spec.seconds = kDefaultSeconds;
  if (spec.modes.swarm)
    plan.spec.modes = with_swarm_modes(spec.modes, spec.seed, library.tables().force != nullptr);
  // Only the checked operations know handles.
  if (library.tables().handles != nullptr) plan.spec.checked = true;
  plan.spec.flags =
      merge_flags(library.core(), preferred_flags(plan, choice.has_workloads_flags), spec.flags);
  return plan;
}

std::optional<std::string> missing_capability(const RunPlan& plan,
                                              const std::set<std::string>& capabilities) {
  std::vector<std::string> needs = plan.stressor.needs;
  const Modes& modes = plan.spec.modes;
  if (modes.fail_copy_every != 0 || modes.mark_stack_entries != 0) needs.emplace_back(HS_TABLE_FORCE);
  // Scripts need only that mutators take turns, which any plugin allows.
  if (modes.deterministic && !plan.spec.record_operations && plan.spec.kind != CaseKind::kScript) {
    needs.emplace_back(HS_TABLE_STEPPING);
  }
  const auto missing = std::find_if(needs.begin(), needs.end(),
                                    [&](const std::string& need) { return !capabilities.contains(need); });
  return missing == needs.end() ? std::nullopt : std::optional(*missing);
}

}  // namespace heapstress
