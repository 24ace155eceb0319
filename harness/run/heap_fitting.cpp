#include "harness/run/heap_fitting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "harness/model/finding_kinds.hpp"
#include "harness/run/footprint.hpp"

namespace heapstress {
namespace {

std::atomic<const Execution*> watched_execution = nullptr;

// A collector may touch all of its heap by design, and then it does so while the heap is empty. One that
// begins to only when objects lie far apart has gone astray.
void watch_vast_heap(uint64_t machine_bytes, CaseReporter& reporter, void (*end_worker)()) {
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

}  // namespace

Execution* fit_heap(const CaseSpec& spec, const RunPlan& plan, const PluginLibrary& library,
                    CaseReporter& reporter, const ExecutionFactory& make_execution, void (*end_worker)()) {
  // A virtual machine starts only once, and a benchmark's heap is part of its result.
  if (library.tables().handles != nullptr || spec.kind == CaseKind::kBenchmark) return make_execution(plan);
  const bool is_users_heap = value_of_option(spec.flags, "MaxHeapSize").has_value();
  if (!is_users_heap && plan.stressor.heap_bytes > kVastHeapBytes && plan.heap_bytes > kVastHeapBytes)
    std::thread(watch_vast_heap, resident_limit_bytes(spec), std::ref(reporter), end_worker).detach();
  Execution* const execution = make_first_accepted(spec, plan, library, make_execution, is_users_heap);
  watched_execution = execution;
  return execution;
}

}  // namespace heapstress
