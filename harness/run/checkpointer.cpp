// A checkpoint is due after a collection, once the mutators have done one to eight times the work of the last
// walk. So checking takes a bounded share of a run, however large the heap. It is also due when dead shadow
// records have piled up, since only a checkpoint frees them.
//
// A request to reclaim checks the heap first, then collects with the other mutators still parked, and checks
// again. Only that second check may demand that garbage is gone.

#include "harness/run/checkpointer.hpp"

#include <fmt/format.h>

#include "harness/mutator/checked_mutator.hpp"
#include "harness/run/checkpoint.hpp"
#include "harness/run/limits.hpp"

namespace heapstress {

CollectionCounts collections_of(const hs_stats& stats) {
  return {stats.young, stats.mixed, stats.full, stats.marking_cycles};
}

Checkpointer::Checkpointer(const RunPlan& plan, Heap& heap, ShadowHeap& shadow,
                           const std::vector<std::unique_ptr<Checker>>& checkers)
    : plan_(plan),
      heap_(heap),
      shadow_(shadow),
      checkers_(checkers),
      random_(derive_seed(plan.spec.seed, UINT32_MAX - 1)) {}

bool Checkpointer::is_due(const CollectionCounts& now, uint64_t work_words) const {
  const bool has_collected = now.pauses() > collections_at_last_.pauses() ||
                             now.marking_cycles > collections_at_last_.marking_cycles;
  return has_collected && (plan_.spec.modes.check_every_collection || work_words >= work_words_due_);
}

// Records die only at checkpoints. Letting them grow with the live set keeps the cost for each one constant.
bool Checkpointer::is_shadow_full() const {
  return shadow_.bytes_since_checkpoint() > 48 * kMiB + plan_.spec.threads * kMiB + 8 * last_visited_words_;
}

CheckpointResult Checkpointer::run(Mutator& mutator, ThreadModels threads, const CheckpointRequest& request,
                                   uint64_t work_words) {
  // Even before collecting, because a full collection can repair a missed card.
  const CheckpointResult result =
      check_once(mutator, threads, {Reclaim::kNothing, request.most_finalized, request.may_be_partial});
  if (request.reclaim == Reclaim::kEverything) {
    settle(mutator, threads);
  } else if (request.reclaim != Reclaim::kNothing &&
             (request.reclaim == Reclaim::kByCycles ? run_cycles(mutator) : collect_fully(mutator))) {
    check_once(mutator, threads, {.reclaim = request.reclaim});
  }
  // The interval varies, since a walk can heal what it looks at.
  work_words_due_ = work_words + last_visited_words_ * random_.between(1, 8);
  return result;
}

CheckpointResult Checkpointer::check_once(Mutator& mutator, ThreadModels threads,
                                          const CheckpointRequest& request) {
  const CollectionCounts collections = collections_of(mutator.stats());
  Checkpoint checkpoint{heap_, shadow_, mutator.checked()->inspector(), threads};
  checkpoint.may_run_in_parallel = !plan_.spec.modes.deterministic;
  // A replay names records as its run did only if it keeps the same ones, and its checkpoints are all whole.
  static const bool kMayReadFreedMemory = !is_memory_instrumented();
  checkpoint.may_watch_objects = kMayReadFreedMemory && !plan_.spec.modes.deterministic;
  // The counts only say what is worth trying.
  checkpoint.may_be_partial =
      request.may_be_partial &&
      collections.mixed + collections.full == collections_at_last_.mixed + collections_at_last_.full;
  checkpoint.follows_collection = collections.pauses() > collections_at_last_.pauses();
  checkpoint.most_finalized = heap_.tables().finalizer != nullptr ? request.most_finalized : 0;
  checkpoint.reclaimed = request.reclaim;
  ++starts_and_ends_;
  for (const auto& checker : checkers_) checker->on_checkpoint(checkpoint);
  scratch_bytes_ = std::max<uint64_t>(scratch_bytes_, checkpoint.scratch_bytes);
  ++starts_and_ends_;
  shadow_.end_epoch();

  collections_at_last_ = collections;
  last_visited_words_ = checkpoint.visited_words;
  most_held_bytes_ = checkpoint.result.held_bytes;
  if (!checkpoint.result.was_partial) held_bytes_ = checkpoint.result.held_bytes;
  objects_checked_ += checkpoint.visited_objects;
  finalized_ += checkpoint.result.finalized;
  ++(checkpoint.result.was_partial ? partial_checkpoints_ : whole_checkpoints_);
  return checkpoint.result;
}

bool Checkpointer::collect_fully(Mutator& mutator) {
  for (uint32_t count = 0; count < heap_.info().collections_to_reclaim; ++count) {
    if (heap_.core().collect(mutator.access().thread(), HS_COLLECT_FULL) != HS_OK) return false;
  }
  return true;
}

// Two, because the first may have begun while the garbage was alive. False if one was abandoned.
bool Checkpointer::run_cycles(Mutator& mutator) {
  const hs_breakpoints_table& breakpoints = *heap_.tables().breakpoints;
  for (int cycle = 0; cycle < 2; ++cycle) {
    const bool has_started = breakpoints.run_to(mutator.access().thread(), 0) == HS_OK;
    breakpoints.finish_cycle(mutator.access().thread());
    if (!has_started) return false;
  }
  return true;
}

// What a queued object refers to is alive until the queue is emptied, and may have finalizers of its own.
// Each object is finalized only once, so the loop ends.
void Checkpointer::settle(Mutator& mutator, ThreadModels threads) {
  CheckpointResult result;
  do {
    if (!collect_fully(mutator)) return;
    result = check_once(mutator, threads, {Reclaim::kEverything, UINT64_MAX});
    mutator.access().release(result.revived);
  } while (result.finalized > 0);
  ++settlings_;
}

std::string Checkpointer::describe_history(const CollectionCounts& now) const {
  const CollectionCounts& last = collections_at_last_;
  return fmt::format("Since {} there were {} young, {} mixed and {} full collections, and {} marking cycles.",
                     count() == 0 ? "the start" : fmt::format("checkpoint {} found the heap right,", count()),
                     now.young - last.young, now.mixed - last.mixed, now.full - last.full,
                     now.marking_cycles - last.marking_cycles);
}

void Checkpointer::add_counts(Counts& counts) const {
  counts["checkpoints"] = count();
  if (partial_checkpoints_ > 0) counts["partial_checkpoints"] = partial_checkpoints_;
  counts["objects_checked"] = objects_checked_;
  counts["reclamation_checks"] = settlings_;
  if (finalized_ > 0) counts["finalized"] = finalized_;
}

}  // namespace heapstress
