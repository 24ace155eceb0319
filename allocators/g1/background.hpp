#pragma once

#include <list>

#include "allocators/g1/marking/cycle.hpp"
#include "allocators/g1/world.hpp"

namespace heapstress::g1 {

/// The work that goes on beside the mutators: the cycle, refinement and string deduplication. Each has
/// threads of its own, except in a deterministic run, where mutators take the very same steps.
class Background {
 public:
  Background(Heap& heap, const Environment& environment, Snapshot& snapshot, Cycle& cycle);

  Barriers make_barriers() {
    return {heap_, snapshot_, [this] { wake_refinement(); }};
  }
  /// At the end of a pause.
  void wake();
  /// A safepoint. In a deterministic run, takes one step of each kind of work that is due.
  void step_if_deterministic(size_t budget_slots);
  /// The caller is not joined to the world, and every mutator has left.
  void stop();

 private:
  // Each returns false if there was nothing to do.
  bool step_cycle(size_t budget_slots);
  bool step_refinement();
  bool step_deduplication();
  void wake_refinement();

  Heap& heap_;
  const Environment& environment_;
  Snapshot& snapshot_;
  Cycle& cycle_;
  std::list<ServiceThread> refinement_threads_;
  std::optional<ServiceThread> marking_thread_, deduplication_thread_;
};

}  // namespace heapstress::g1
