#include "harness/run/checkpointer.hpp"

#include <fmt/core.h>

#include "harness/mutator/checked_mutator.hpp"
#include "harness/run/checkpoint.hpp"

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
  return shadow_.bytes_since_checkpoint() > 64 * kMiB + plan_.spec.threads * kMiB + 16 * last_visited_words_;
}

CheckpointResult Checkpointer::run(Mutator& mutator, ThreadModels threads, CheckpointKind kind,
                                   uint64_t work_words) {
  // Even before settling, because a full collection can repair a missed card.
  CheckpointResult result = check_once(mutator, threads, kind == CheckpointKind::kRunFinalizers, false);
  if (kind == CheckpointKind::kSettle) settle(mutator, threads);
  // Checking takes a bounded share of the run. The interval varies, since a walk can heal what it looks at.
  work_words_due_ = work_words + last_visited_words_ * random_.between(1, 8);
  return result;
}

CheckpointResult Checkpointer::check_once(Mutator& mutator, ThreadModels threads, bool takes_finalized,
                                          bool follows_full) {
  const CollectionCounts collections = collections_of(mutator.stats());
  Checkpoint checkpoint{heap_, shadow_, mutator.checked()->inspector(), threads};
  checkpoint.may_run_in_parallel = !plan_.spec.modes.deterministic;
  checkpoint.takes_finalized = takes_finalized && heap_.tables().finalizer != nullptr;
  checkpoint.follows_full_collections = follows_full;
  for (const auto& checker : checkers_) checker->on_checkpoint(checkpoint);
  shadow_.end_epoch();

  collections_at_last_ = collections;
  last_visited_words_ = checkpoint.visited_words;
  held_bytes_ = checkpoint.result.held_bytes;
  objects_checked_ += checkpoint.visited_objects;
  finalized_ += checkpoint.result.finalized;
  ++checkpoints_;
  return checkpoint.result;
}

// What a queued object refers to is alive until the queue is emptied, and may have finalizers of its own.
// Each object is finalized only once, so the loop ends.
void Checkpointer::settle(Mutator& mutator, ThreadModels threads) {
  CheckpointResult result;
  do {
    for (uint32_t count = 0; count < heap_.info().collections_to_reclaim; ++count) {
      if (heap_.core().collect(mutator.access().thread(), HS_COLLECT_FULL) != HS_OK) return;
    }
    result = check_once(mutator, threads, true, true);
    mutator.access().release(result.revived);
  } while (result.finalized > 0);
  ++settlings_;
}

std::string Checkpointer::describe_history(const CollectionCounts& now) const {
  const CollectionCounts& last = collections_at_last_;
  return fmt::format(
      "Since {} there were {} young, {} mixed and {} full collections, and {} marking cycles.",
      checkpoints_ == 0 ? "the start" : fmt::format("checkpoint {} found the heap right,", count()),
      now.young - last.young, now.mixed - last.mixed, now.full - last.full,
      now.marking_cycles - last.marking_cycles);
}

void Checkpointer::add_counts(Counts& counts) const {
  counts["checkpoints"] = checkpoints_;
  counts["objects_checked"] = objects_checked_;
  counts["reclamation_checks"] = settlings_;
  if (finalized_ > 0) counts["finalized"] = finalized_;
}

}  // namespace heapstress
