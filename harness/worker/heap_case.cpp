#include "harness/worker/heap_case.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "checkers/events/event_checkers.hpp"
#include "checkers/heap/heap_oracle.hpp"
#include "checkers/logs/log_checker.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/run/execution.hpp"
#include "harness/run/script_player.hpp"
#include "stressors/catalog.hpp"

namespace heapstress {
namespace {

const Stressor& load_test_program(const std::string& path) {
  void* program = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (program == nullptr) throw FileError(fmt::format("cannot load the test: {}", dlerror()));
  auto* entry = reinterpret_cast<const Stressor* (*)()>(dlsym(program, "heapstress_test"));
  if (entry == nullptr) throw FileError("the test defines no HEAPSTRESS_TEST");
  return *entry();
}

const Stressor& workload_of(const CaseSpec& spec) {
  if (spec.kind == CaseKind::kProgram) return load_test_program(spec.workload);
  if (spec.kind == CaseKind::kScript) {
    static const Stressor kPlayer = script_player(parse_script(read_file(spec.workload)));
    return kPlayer;
  }
  return find_in(spec.kind == CaseKind::kBenchmark ? Catalog::kBenchmarks : Catalog::kStressors,
                 spec.workload);
}

Checkers make_checkers(const Heap& heap, const RunFacts& facts, const FindingSink& sink) {
  Checkers checkers;
  checkers.push_back(make_heap_oracle(facts, sink));
  if (!facts.has_all_events) return checkers;
  const uint32_t promises = heap.info().capabilities;
  if ((promises & HS_EMITS_EVENTS) != 0) {
    for (auto& checker : make_event_checkers(&facts, sink)) checkers.push_back(std::move(checker));
  }
  if ((promises & (HS_JDK8_LOG | HS_UNIFIED_LOG)) != 0) checkers.push_back(make_log_checker(facts, sink));
  return checkers;
}

}  // namespace

void run_heap_case(const CaseSpec& spec, const std::filesystem::path& case_folder, CaseReporter& reporter) {
  // Static and never destroyed, because the threads of a failed run are still using them at exit.
  static const auto* const kLibrary = new PluginLibrary(spec.allocator);
  const RunPlan plan = plan_run(spec, workload_of(spec), *kLibrary);
  if (const auto missing =
          missing_capability(plan, kLibrary->capability_names(kLibrary->core().capabilities))) {
    // Even a case that is skipped refuses a flag that the plugin does not know.
    const HeapFlags checked_flags(kLibrary->core(), plan.spec.flags);
    return reporter.skip(fmt::format("{} lacks the capability '{}'", kLibrary->core().name, *missing));
  }
  static auto* const kExecution = new Execution(plan, *kLibrary, case_folder, reporter, make_checkers);
  kExecution->run();
}

}  // namespace heapstress
