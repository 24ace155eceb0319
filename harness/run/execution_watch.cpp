// What the main thread looks for while the mutators run. It never calls the plugin, which may be stuck.

#include <fmt/format.h>

#include <algorithm>

#include "harness/model/finding_kinds.hpp"
#include "harness/mutator/checked_mutator.hpp"
#include "harness/run/execution.hpp"
#include "harness/run/mutator_thread.hpp"

namespace heapstress {

// Progress is the workload's alone. What the collector does by itself, or says of itself, is none.
void Execution::watch_progress() {
  ThrashingDetector::Look now{.steps = limit.iterations() + (checkpointer ? checkpointer->count() : 0),
                              .collections = heap.collections_observed()};
  std::string waiter;
  for (const auto& thread : threads_) {
    now.steps += thread->mutator().steps();
    const char* const awaited = thread->mutator().awaited();
    // The thread that causes the pauses says more than those that sit them out.
    if (awaited != nullptr && (waiter.empty() || waiter.ends_with("pause"))) {
      waiter = fmt::format("mutator-{} waits for {}", thread->index(), awaited);
    }
  }
  now.is_waiting = !waiter.empty();
  if (std::exchange(steps_reported_, now.steps) != now.steps) reporter_.note_progress();
  if (const auto since = thrashing_.look(now)) {
    outcome.report(make_finding(
        "thrashing", fmt::format("The collector goes on collecting while {}: {} collections for {} steps of "
                                 "the workload.",
                                 waiter, since->collections, since->steps)));
  }
}

// Each part is the most that it has ever been, since memory that is freed may stay resident.
uint64_t Execution::harness_bytes() {
  // Symbols are read from the plugin's file.
  uint64_t bytes = bytes_before_heap + plugin_file_bytes_;
  // Each root has a slot and a shadow, and the collector may copy it.
  bytes += uint64_t{heap.roots().size()} * 2 * sizeof(ThreadModel::RootBank);
  if (checkpointer) bytes += shadow->touched_bytes() + checkpointer->scratch_bytes();
  if (operation_log) bytes += operation_log->written_bytes();
  for (const ThreadModel* model : thread_models) bytes += 2 * model->most_native_bytes;
  return bytes;
}

void Execution::watch_footprint() {
  // A test's own code may keep any amount of memory.
  static const bool kIsMeasurable = !is_memory_instrumented();
  if (!kIsMeasurable || plan.spec.kind == CaseKind::kProgram) return;

  const auto checkpoint_phase = [&] { return checkpointer ? checkpointer->starts_and_ends() : 0; };
  const uint64_t phase = checkpoint_phase();
  const ProcessMemory process = ProcessMemory::read();
  if (phase % 2 != 0 || checkpoint_phase() != phase) return;

  const uint64_t bytes = process.bytes - std::min(process.bytes, harness_bytes());
  most_footprint_bytes_ = std::max<uint64_t>(most_footprint_bytes_, bytes);
  const FootprintLimit most{plan.heap_bytes, heap.tables().handles != nullptr};
  if (const auto finding = most.judge(bytes, process.threads, counts().at("collections"))) {
    outcome.report(*finding);
  }
}

}  // namespace heapstress
