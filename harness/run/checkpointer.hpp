#pragma once

#include <memory>
#include <vector>

#include "harness/base/random.hpp"
#include "harness/mutator/mutator_hooks.hpp"
#include "harness/run/checker.hpp"
#include "harness/run/run_plan.hpp"

namespace heapstress {

class Heap;
class Mutator;

CollectionCounts collections_of(const hs_stats& stats);

// Decides when the heap is checked, and runs the checkers.
class Checkpointer {
 public:
  Checkpointer(const RunPlan& plan, Heap& heap, ShadowHeap& shadow,
               const std::vector<std::unique_ptr<Checker>>& checkers);

  // `work_words` measures all that the mutators have done so far. No clock is asked, so a deterministic run
  // checks at the same points every time.
  bool is_due(const CollectionCounts& now, uint64_t work_words) const;
  bool is_shadow_full() const;

  // With every other mutator parked. Throws a HeapFault.
  CheckpointResult run(Mutator& mutator, ThreadModels threads, const CheckpointRequest& request,
                       uint64_t work_words);

  uint64_t count() const { return whole_checkpoints_ + partial_checkpoints_; }
  uint64_t whole_count() const { return whole_checkpoints_; }
  // At the last whole checkpoint, and at most at the last of any kind.
  uint64_t held_bytes() const { return held_bytes_; }
  uint64_t most_held_bytes() const { return most_held_bytes_; }
  // The most memory that a checkpoint has needed. The count is odd during one, which may need more.
  uint64_t scratch_bytes() const { return scratch_bytes_; }
  uint64_t starts_and_ends() const { return starts_and_ends_; }
  // A sentence on when the heap was last found right.
  std::string describe_history(const CollectionCounts& now) const;
  void add_counts(Counts& counts) const;

 private:
  CheckpointResult check_once(Mutator& mutator, ThreadModels threads, const CheckpointRequest& request);
  bool collect_fully(Mutator& mutator);
  bool run_cycles(Mutator& mutator);
  void settle(Mutator& mutator, ThreadModels threads);

  const RunPlan& plan_;
  Heap& heap_;
  ShadowHeap& shadow_;
  const std::vector<std::unique_ptr<Checker>>& checkers_;
  Random random_;

  // Written during checkpoints only.
  CollectionCounts collections_at_last_;
  uint64_t work_words_due_ = 0;
  uint64_t last_visited_words_ = 0;
  std::atomic<uint64_t> held_bytes_ = 0, most_held_bytes_ = 0, whole_checkpoints_ = 0,
                        partial_checkpoints_ = 0, objects_checked_ = 0, finalized_ = 0, settlings_ = 0,
                        scratch_bytes_ = 0, starts_and_ends_ = 0;
};

}  // namespace heapstress
