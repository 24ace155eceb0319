// The worker for collectors: it runs one stressor, benchmark, .cpp test or script on one plugin, or describes
// the plugin or its own registries. A failed run leaves its threads where they stopped, so nothing that they
// use is ever destroyed.

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/instrumented/coverage.hpp"
#include "harness/instrumented/scheduled_case.hpp"
#include "harness/plugin/plugin_library.hpp"
#include "harness/run/execution.hpp"
#include "harness/run/heap_fitting.hpp"
#include "harness/run/script_player.hpp"
#include "harness/supervise/worker_main.hpp"
#include "harness/worker/registry.hpp"

namespace heapstress {
namespace {

const Stressor& workload_of(const CaseSpec& spec) {
  if (spec.kind == CaseKind::kProgram) {
    auto* entry =
        reinterpret_cast<const Stressor* (*)()>(dlsym(load_library(spec.workload), "heapstress_test"));
    if (entry == nullptr) throw FileError("the test defines no HEAPSTRESS_TEST");
    return *entry();
  }
  if (spec.kind == CaseKind::kScript) {
    static const Stressor kPlayer = script_player(parse_script(read_file(spec.workload)));
    return kPlayer;
  }
  return find_in(spec.kind == CaseKind::kBenchmark ? Catalog::kBenchmarks : Catalog::kStressors,
                 spec.workload);
}

// A finding of a waived kind must not end the case, or the waiver would leave all else untested.
FindingSink tolerating(const CaseSpec& spec, CaseReporter& reporter, const FindingSink& ending_sink) {
  static std::atomic<uint64_t> tolerated = 0;
  return [&spec, &reporter, ending_sink](Finding finding) {
    if (std::ranges::count(spec.tolerated_kinds, finding.kind) == 0) return ending_sink(std::move(finding));
    reporter.add_finding(finding);
    reporter.update_counts({{"tolerated_findings", ++tolerated}});
  };
}

void run_heap_case(const CaseSpec& spec, const std::filesystem::path& case_folder, CaseReporter& reporter) {
  static const auto* const kLibrary = new PluginLibrary(spec.allocator);
  const RunPlan plan = plan_run(spec, workload_of(spec), *kLibrary);
  if (const auto missing =
          missing_capability(plan, kLibrary->capability_names(kLibrary->core().capabilities))) {
    // Even a case that is skipped refuses a flag that the plugin does not know.
    const HeapFlags checked_flags(kLibrary->core(), plan.spec.flags);
    return reporter.skip(fmt::format("{} lacks the capability '{}'", kLibrary->core().name, *missing));
  }
  const auto make_checkers = [&](const Heap& heap, const RunFacts& facts, const FindingSink& sink) {
    const auto is_met = [&](const std::string& need) {
      return std::ranges::any_of(split(need, '|'),
                                 [&](std::string_view one) { return heap.has(std::string(one)); });
    };
    Checkers checkers;
    for (const CheckerKind& kind : registered_checkers()) {
      if (!std::ranges::all_of(kind.needs, is_met)) continue;
      if (auto checker = kind.make(facts, tolerating(spec, reporter, sink)))
        checkers.push_back(std::move(checker));
    }
    return checkers;
  };
  const auto make_execution = [&](const RunPlan& attempted) {
    return new Execution(attempted, *kLibrary, case_folder, reporter, make_checkers);
  };
  static auto* const kExecution = fit_heap(spec, plan, *kLibrary, reporter, make_execution, end_worker);
  kExecution->run();
}

void serve(const CaseSpec& spec, const std::filesystem::path& case_folder, WorkerReporter& reporter) {
  for (const std::string& path : spec.extensions) load_extension(path);
  if (spec.kind != CaseKind::kDescribe) {
    const auto run = [&](const CaseSpec& adapted) { run_heap_case(adapted, case_folder, reporter); };
    if (!can_schedule()) return run(spec);
    const FindingSink goes_on = [&](const Finding& finding) { reporter.add_finding(finding); };
    return run_scheduled(spec, {case_folder, reporter, tolerating(spec, reporter, goes_on), end_worker}, run);
  }
  if (spec.allocator.empty()) return reporter.describe(registered_catalogue());
  reporter.describe(describe_plugin(spec.allocator, spec.flags));
  if (can_schedule() && !spec.workload.empty()) summarize_coverage(spec.workload, case_folder, reporter);
}

}  // namespace
}  // namespace heapstress

int main(int argc, char** argv) { heapstress::worker_main(argc, argv, heapstress::serve); }
