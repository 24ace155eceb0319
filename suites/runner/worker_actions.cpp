// The actions that run in a worker: stressors and compiled tests.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "harness/app/allocator_choice.hpp"
#include "harness/app/case_options.hpp"
#include "harness/app/extra_reports.hpp"
#include "harness/supervise/run_case.hpp"
#include "stressors/catalog.hpp"
#include "stressors/malloc/catalogue.hpp"
#include "suites/runner/spellings.hpp"
#include "suites/runner/test_compiler.hpp"

namespace heapstress {
namespace {

// To run_case, zero means its own guess at a limit.
constexpr double kNoTimeoutSeconds = 366 * 86400.0;

uint64_t scaled(uint64_t count, double factor, uint64_t highest) {
  const double product = std::ceil(static_cast<double>(count) * factor);
  return product >= static_cast<double>(highest) ? highest : static_cast<uint64_t>(product);
}

// The run's numbers replace the action's, and the factors of both apply.
void apply_scale(const StressScale& own, const StressScale& run, CaseSpec& spec) {
  if (own.threads != 0) spec.threads = own.threads;
  // A program that never asked for threads may not be written for them.
  if (spec.threads != 0) {
    spec.threads = scaled(run.threads != 0 ? run.threads : spec.threads,
                          own.threads_factor * run.threads_factor, kMaxThreads);
  }
  spec.seconds = run.seconds > 0 ? run.seconds : own.seconds;
  spec.iterations = scaled(run.iterations != 0 ? run.iterations : own.iterations,
                           own.iterations_factor * run.iterations_factor, INT64_MAX);
}

// Extra work that the user asked for is no hang.
double timeout_of(const ActionRun& run, const CaseSpec& spec) {
  const double seconds =
      spec.timeout_seconds > 0 ? spec.timeout_seconds * run.setup.timeout_factor : run.timeout_seconds();
  if (seconds == 0) return kNoTimeoutSeconds;
  const StressScale& scale = run.setup.stress;
  return seconds * std::max(1.0, scale.iterations_factor) * std::max(1.0, scale.threads_factor) +
         scale.seconds;
}

CaseSpec spec_of_run(const ActionRun& run) {
  CaseSpec spec{
      .id = run.test.id, .allocator = run.setup.allocator, .seed = run.setup.seed, .modes = run.setup.modes};
  // As in jtreg, a driver sees none of the run's flags. Options such as -D are for scripts alone.
  if (run.action.type != suites::ActionType::kDriver) {
    std::ranges::copy_if(run.setup.flags, std::back_inserter(spec.flags),
                         [](const std::string& flag) { return flag.starts_with("-X"); });
  }
  return spec;
}

// Why the run's allocator cannot serve an action with these flags, or "".
std::string unsupported_because(const ActionRun& run, const Arguments& own_flags) {
  const bool needs_malloc =
      run.action.type == suites::ActionType::kStress &&
      std::ranges::count(malloc_workloads(), run.action.words.front(), &MallocWorkload::name) > 0;
  if (choose_allocator(run.setup.allocator, {}).kind == AllocatorKind::kMalloc) {
    return needs_malloc ? "" : "it needs a collector, and this is a malloc library";
  }
  if (needs_malloc) return "it needs a malloc library, as in '-a glibc'";
  const std::string collector = suites::collector_in(own_flags);
  if (collector.empty() || platform_for(run.setup).value("vm.gc." + collector, run.test) == "true") return "";
  return fmt::format("it asks for -XX:+Use{}GC, which this run does not offer", collector);
}

CaseResult run_in_worker(const ActionRun& run, CaseSpec spec) {
  spec.timeout_seconds = timeout_of(run, spec);
  const WorkerSetup worker{.environment = run.setup.environment,
                           .working_folder = run.scratch,
                           .stop_at_ns = run.setup.stop_at_ns,
                           .on_progress = run.setup.on_progress};
  CaseResult result = run_case(spec, run.folder, worker);
  if (is_failure(result.verdict) && !run.action.expects_failure)
    add_failure_evidence(spec, run.folder, result);
  return result;
}

// OpenJDK's headers load this Java library for what our API always offers.
bool loads_white_box(const std::string& flag) {
  return flag == "-XX:+WhiteBoxAPI" || flag.starts_with("-Xbootclasspath");
}

// The test's own file, unless the name is that of another. A package, as in gc.g1.Name, is passed over.
std::filesystem::path source_of_program(const ActionRun& run) {
  const std::string& name = run.action.words.front();
  const std::string simple_name = name.substr(name.rfind('.') + 1);
  if (run.test.file.extension() == ".cpp" &&
      (run.test.file.stem() == name || run.test.file.stem() == simple_name)) {
    return run.test.file;
  }
  for (const std::string& candidate : {name.ends_with(".cpp") ? name : name + ".cpp", simple_name + ".cpp"}) {
    if (const auto source = run.find_source(candidate)) return *source;
  }
  throw FileError(fmt::format("cannot find {}.cpp beside the test or in its libraries", simple_name));
}

}  // namespace

CaseResult run_stress_action(const ActionRun& run) {
  Arguments arguments = run.action.words;
  const std::string obstacle = unsupported_because(run, arguments);
  if (!obstacle.empty()) return {.verdict = Verdict::kSkipped, .reason = obstacle};
  const StressScale own = take_stress_options(arguments);
  std::vector<CaseSpec> specs = parse_stress_arguments(arguments, spec_of_run(run));
  if (specs.size() > 1) {
    throw UsageError(fmt::format("one action runs one stressor, but '{}' follows", specs[1].workload));
  }
  CaseSpec& spec = specs.front();
  spec.id = run.test.id;
  if (spec.kind == CaseKind::kStressor) spec.threads = find_in(Catalog::kStressors, spec.workload).threads;
  apply_scale(own, run.setup.stress, spec);
  return run_in_worker(run, spec);
}

CaseResult run_program_action(const ActionRun& run, const std::vector<std::filesystem::path>& helpers) {
  const std::string obstacle = unsupported_because(run, run.action.flags);
  if (!obstacle.empty()) return {.verdict = Verdict::kSkipped, .reason = obstacle};
  CaseSpec spec = spec_of_run(run);
  spec.kind = CaseKind::kProgram;
  spec.arguments.assign(run.action.words.begin() + 1, run.action.words.end());
  apply_scale(take_stress_options(spec.arguments), run.setup.stress, spec);
  std::ranges::remove_copy_if(run.action.flags, std::back_inserter(spec.flags), loads_white_box);
  const AllocatorChoice allocator = choose_allocator(spec.allocator, spec.flags);
  spec.allocator = allocator.name;
  spec.flags = allocator.flags;

  std::vector<std::filesystem::path> sources = {source_of_program(run)};
  std::ranges::remove_copy(helpers, std::back_inserter(sources), std::filesystem::path(sources.front()));
  const Compilation compiled = compile_test(sources, run);
  if (compiled.result.verdict != Verdict::kPassed) return compiled.result;
  spec.workload = compiled.library;
  return run_in_worker(run, spec);
}

CaseResult run_compile_action(const ActionRun& run, const std::filesystem::path& source) {
  return compile_test({source}, run).result;
}

}  // namespace heapstress
