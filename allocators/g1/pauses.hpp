#pragma once

#include "allocators/g1/evacuation/evacuation.hpp"
#include "allocators/g1/full/full_collection.hpp"
#include "allocators/g1/heap/eden.hpp"
#include "allocators/g1/marking/cycle.hpp"
#include "allocators/g1/world.hpp"

namespace heapstress::g1 {

/// Runs the pauses that mutators bring about: asks the policy, has the work done, and reports it.
class Pauses {
 public:
  struct Request {
    const char* cause;
    /// Regions that a waiting humongous object is about to add to the old generation.
    size_t humongous_regions = 0;
    /// Marking counts survivors as live, so a cycle that must find all garbage starts with none.
    bool promote_all = false;
  };
  struct Counts {
    std::atomic<uint64_t> young = 0, mixed = 0, full = 0;
  };

  /// `after_pause` is called at the end of each, when there may be new concurrent work.
  Pauses(Heap& heap, const Environment& environment, Eden& eden, const Snapshot& snapshot, Policy& policy,
         Cycle& cycle, std::function<void()> after_pause);

  /// A safepoint. Runs `work` with the world stopped.
  void with_world_stopped(const std::function<void()>& work);
  PauseTurn& turn() { return turn_; }

  const Counts& counts() const { return counts_; }
  /// Whether a humongous object of so many regions should wait for a pause that may start marking.
  bool marking_is_due(size_t humongous_regions) const {
    return !cycle_.is_running() &&
           policy_.needs_marking(heap_.regions.old_and_humongous_count() + humongous_regions);
  }
  /// From the next pause on, every so many copies fail. Zero ends that.
  void force_copy_failures(uint64_t interval) { forced_failure_interval_ = interval; }

  // ---- With the world stopped. ----
  void evacuate(const Request& request);
  /// No cycle is running.
  void start_cycle(const Request& request);
  void collect_fully(const char* cause, Compaction compaction);

 private:
  EvacuationOrder choose_collection_set(const Request& request);
  PauseDurations durations_since(uint64_t start_ns) const;
  Occupancy occupancy() const;
  void apply_plan();

  Heap& heap_;
  const Environment& environment_;
  Eden& eden_;
  const Snapshot& snapshot_;
  Policy& policy_;
  Cycle& cycle_;
  std::function<void()> after_pause_;

  PauseTurn turn_;
  EvacuationTools tools_;
  PauseRecord record_;
  Counts counts_;
  std::atomic<uint64_t> forced_failure_interval_ = 0;
};

}  // namespace heapstress::g1
