// The concurrent cycle, as a machine that moves in bounded steps.
//
//   1. A Concurrent Start pause takes the snapshot and marks what the roots refer to.
//   2. Root regions: that pause's survivors are scanned, before another pause can move them.
//   3. Marking, and one more look (preclean) at what mutators have logged meanwhile.
//   4. The remark pause (remark.hpp).
//   5. Rebuilding of remembered sets (rebuild.hpp).
//   6. The cleanup pause hands the candidates for mixed collections to the policy.
//   7. The spare bitmap is cleared for the next cycle.
//
// One thread at a time takes steps, while joined to the world: the marking thread, or the mutator that holds
// the cycle, or in a deterministic run any mutator. Pauses fall between steps.
#pragma once

#include "allocators/g1/environment.hpp"
#include "allocators/g1/marking/marker.hpp"
#include "allocators/g1/marking/rebuild.hpp"

namespace heapstress::g1 {

class Cycle {
 public:
  /// In order. Marking is in two halves only so that a cycle can be held in the middle.
  enum class Phase {
    kIdle,
    kRootRegions,
    kEarlyMarking,
    kLateMarking,
    kPreclean,
    kRemark,
    kRebuild,
    kCleanup,
    kClearMarks
  };

  Cycle(Heap& heap, const Environment& environment, Snapshot& snapshot, Policy& policy);

  Phase phase() const { return phase_; }
  bool is_running() const { return phase_ != Phase::kIdle; }
  bool is_marking() const { return phase_ == Phase::kEarlyMarking || phase_ == Phase::kLateMarking; }
  bool is_held() const { return held_; }
  /// Changes whenever a cycle ends, aborted or not.
  uint64_t ended_count() const { return ended_; }
  uint64_t completed_count() const { return completed_; }

  /// A safepoint. Scans about `budget_slots`, or runs one pause.
  void step(size_t budget_slots);

  // ---- With the world stopped. ----
  /// The last work of a Concurrent Start pause.
  void take_snapshot();
  /// Once that pause has been reported.
  void begin(const char* cause);
  // A pause ends a concurrent phase before it is reported, and does what was left of it in its own time. All
  // four do nothing where there is nothing to do.
  void interrupt_root_regions();
  void finish_root_regions();
  void abort();
  void finish_clearing_marks() { clear_marks(SIZE_MAX); }
  /// While a cycle is held, only the holder steps it. The hold ends with the cycle.
  void set_held(bool held) {
    assert(kit::world_is_stopped());
    held_ = held;
  }
  /// From the next cycle on. Zero restores MarkStackSize.
  void force_stack_entries(size_t entries) { forced_stack_entries_ = entries; }

 private:
  void step_root_regions(size_t budget_slots);
  void scan_root_regions(kit::Gang& gang, size_t regions, size_t budget_slots);
  void end_root_regions();
  void mark(size_t budget_slots);
  void preclean(size_t budget_slots);
  void in_pause(CyclePauseRecord::Kind kind);
  void remark(CyclePauseRecord& pause);
  void rebuild(size_t budget_slots);
  void cleanup();
  bool clear_marks(size_t budget_slots);  // true once all are clear
  void end();

  void report_begin(ConcurrentPhase phase) { environment_.reporter.begin(record_, phase); }
  void report_end(ConcurrentPhase phase) { environment_.reporter.end(record_, phase); }

  Heap& heap_;
  const Environment& environment_;
  Snapshot& snapshot_;
  Policy& policy_;
  kit::Gang gang_;
  Marker marker_;
  Rebuild rebuild_;

  std::atomic<Phase> phase_ = Phase::kIdle;
  std::atomic<bool> held_ = false;
  std::atomic<uint64_t> ended_ = 0, completed_ = 0;
  std::atomic<size_t> forced_stack_entries_ = 0;

  CycleRecord record_;
  bool has_old_live_bytes_ = false;  // the marker has, from the last cycle
  std::vector<Range> unscanned_survivors_;
  size_t expected_live_bytes_ = 0;
  std::vector<Candidate> candidates_;
  uint32_t next_region_to_clear_ = 0;
};

}  // namespace heapstress::g1
