// The worker for collectors: it runs one stressor, benchmark, .cpp test or script on one plugin, or describes
// the plugin or its own registries. A failed run leaves its threads where they stopped, so nothing that they
// use is ever destroyed.

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/instrumented/coverage.hpp"
#include "harness/instrumented/scheduled_case.hpp"
#include "harness/model/finding.hpp"
#include "harness/model/operation.hpp"
#include "harness/mutator/mutator.hpp"
#include "harness/plugin/plugin_library.hpp"
#include "harness/run/controller.hpp"
#include "harness/run/execution.hpp"
#include "harness/run/limits.hpp"
#include "harness/run/stressor.hpp"
#include "harness/supervise/worker_main.hpp"
#include "harness/worker/registry.hpp"

namespace heapstress {
namespace {

// Threads take turns, so they share the cursor without a lock.
struct {
  Script script;
  size_t cursor = 0;
} playing;

// To the end of the script, or as a guest to the operation that ends it.
void play(Mutator& mutator, Controller& controller, bool is_guest) {
  while (playing.cursor < playing.script.size()) {
    const Operation& operation = playing.script[playing.cursor];
    if (operation.thread != controller.thread_index()) {
      controller.hand_over(operation.thread);
      continue;
    }
    ++playing.cursor;
    mutator.execute(operation);
    if (is_guest && operation.code == OpCode::kDetach) return;
    if (!is_guest && operation.code == OpCode::kAttach) {
      mutator.run_as_guest([&] { play(mutator, controller, true); });
    }
  }
}

// A workload that carries out the operations in order, each on its own thread. One for a process.
Stressor script_player(Script script) {
  if (script.empty()) throw FileError("the script has no operations");
  playing.script = std::move(script);
  return {.name = "script",
          .threads = thread_count(playing.script),
          .starts_threads =
              [](const auto& /*options*/) {
                return std::ranges::count(playing.script, OpCode::kAttach, &Operation::code) > 0;
              },
          .run = [](Mutator& mutator, Controller& controller) { play(mutator, controller, false); }};
}

// A heap size or a flag that the user never chose must not end the command, or take the machine's memory.

using ExecutionFactory = std::function<Execution*(const RunPlan& plan)>;

std::atomic<const Execution*> watched_execution = nullptr;

// A collector may touch all of its heap by design, and then it does so while the heap is empty. One that
// begins to only when objects lie far apart has gone astray.
void watch_vast_heap(uint64_t machine_bytes, CaseReporter& reporter) {
  constexpr uint64_t kMostBytesWhileEmpty = 512 * kMiB, kMostBytes = 2 * kGiB;
  constexpr std::chrono::milliseconds kPeriod(10);
  for (;; std::this_thread::sleep_for(kPeriod)) {
    const Execution* const execution = watched_execution;
    if (execution != nullptr && execution->plan.heap_bytes <= kVastHeapBytes) return;
    const bool is_empty = execution == nullptr || execution->limit.iterations() == 0;
    const uint64_t bytes = ProcessMemory::read().bytes;
    if (bytes <= std::min(is_empty ? kMostBytesWhileEmpty : kMostBytes, machine_bytes / 2)) continue;
    if (is_empty || bytes <= kMostBytes) {
      reporter.skip(
          fmt::format("the allocator made {} of a nearly empty heap resident, so a vast one is too dear",
                      format_bytes(bytes)));
    } else {
      reporter.add_finding(make_finding(
          "footprint",
          fmt::format("Resident memory reached {} with a few MiB alive, in a heap of {} that cost less "
                      "than {} while it was empty.",
                      format_bytes(bytes), format_bytes(execution->plan.heap_bytes),
                      format_bytes(kMostBytesWhileEmpty))));
    }
    end_worker();
  }
}

// The same heap without the workload's flags comes first, since its refusal is the one to show the user.
std::vector<HeapChoice> other_choices(uint64_t heap_bytes, bool is_users_heap) {
  constexpr uint64_t kStep = 4, kLeastBytes = 2 * kMiB, kMostBytes = kGiB;
  std::vector<HeapChoice> choices = {{heap_bytes, false}};
  if (is_users_heap) return choices;
  std::vector<uint64_t> sizes;
  for (uint64_t bytes = heap_bytes * kStep; bytes <= kMostBytes; bytes *= kStep) sizes.push_back(bytes);
  for (uint64_t bytes = heap_bytes / kStep; bytes >= kLeastBytes; bytes /= kStep)
    sizes.push_back(bytes / kMiB * kMiB);
  for (const uint64_t bytes : sizes) choices.insert(choices.end(), {{bytes, true}, {bytes, false}});
  return choices;
}

Execution* make_first_accepted(const CaseSpec& spec, const RunPlan& plan, const PluginLibrary& library,
                               const ExecutionFactory& make_execution, bool is_users_heap) {
  std::vector<std::exception_ptr> refusals;
  const auto attempt = [&](const RunPlan& attempted) -> Execution* {
    try {
      return make_execution(attempted);
    } catch (const HeapRefused&) {
      refusals.push_back(std::current_exception());
    } catch (const HeapFailed&) {
      // Only a large heap is likely to fail for its size.
      if (attempted.heap_bytes < kGiB / 2) throw;
      refusals.push_back(std::current_exception());
    }
    return nullptr;
  };
  if (Execution* const execution = attempt(plan)) return execution;
  for (const HeapChoice& choice : other_choices(plan.heap_bytes, is_users_heap)) {
    if (Execution* const execution = attempt(plan_run(spec, plan.stressor, library, choice)))
      return execution;
  }
  std::rethrow_exception(refusals.at(1));
}

// Makes the execution of `plan`, which came from `spec`. If the plugin refuses its heap, it is asked again
// without the workload's flags, and with other sizes unless the user gave one. What it refuses then is the
// user's own.
//
// In a vast heap that the user did not choose, a thread watches resident memory from the start. It ends the
// worker after it has skipped the case or reported a finding.
Execution* fit_heap(const CaseSpec& spec, const RunPlan& plan, const PluginLibrary& library,
                    CaseReporter& reporter, const ExecutionFactory& make_execution) {
  // A virtual machine starts only once, and a benchmark's heap is part of its result.
  if (library.tables().handles != nullptr || spec.kind == CaseKind::kBenchmark) return make_execution(plan);
  const bool is_users_heap = value_of_option(spec.flags, "MaxHeapSize").has_value();
  if (!is_users_heap && plan.stressor.heap_bytes > kVastHeapBytes && plan.heap_bytes > kVastHeapBytes)
    std::thread(watch_vast_heap, resident_limit_bytes(spec), std::ref(reporter)).detach();
  Execution* const execution = make_first_accepted(spec, plan, library, make_execution, is_users_heap);
  watched_execution = execution;
  return execution;
}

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
  static auto* const kExecution = fit_heap(spec, plan, *kLibrary, reporter, make_execution);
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
