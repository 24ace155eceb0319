// The work of one young or mixed pause.
//
//   1. Flag the collection set, and the humongous objects that can be freed if nothing reaches them.
//   2. In parallel, merge dirty cards and remembered sets (card_roots.hpp).
//   3. In parallel, copy all that the roots and those cards reach (worker.hpp, evacuator.hpp).
//   4. Settle the weak tables, which may copy more.
//   5. Turn regions with objects that stayed in place into old regions, and free the others.
//   6. Dirty the cards that now refer to survivors.
#pragma once

#include <deque>

#include "allocators/g1/evacuation/worker.hpp"

namespace heapstress::g1 {

struct EvacuationOrder {
  std::vector<Region*> young_regions, old_regions;
  uint32_t max_survivor_regions = 0;
  kit::CopyRules rules;
};

/// What would cost too much to set up for each pause.
struct EvacuationTools {
  explicit EvacuationTools(Heap& heap)
      : queues(heap.settings.parallel_threads), cards(heap), reached(heap.settings.max_regions) {}

  kit::WorkQueues queues;
  CardRoots cards;
  ReachedRegions reached;
};

class Evacuation : private kit::Tracer {
 public:
  /// Every thread's TLAB is retired and its dirty cards are flushed. `record.times` has been reset.
  Evacuation(Heap& heap, const Environment& environment, const Snapshot& snapshot, EvacuationTools& tools,
             const EvacuationOrder& order, PauseRecord& record);

  PauseWork run();

 private:
  hs_ref survivor(hs_ref object) override;
  void keep_alive(hs_ref* slot) override { workers_.front().evacuator().scan_root(slot); }
  void drain() override;

  template <typename Work>
  void timed(SerialPhase phase, Work work);
  void on_workers(size_t cards, void (PauseWorker::*work)());

  void register_collection_set();
  void register_humongous_candidates();
  void keep_pinned_objects();
  void copy_in_parallel();
  void process_weak_tables();
  void finish_copying();
  void clear_cards();
  void keep_regions_with_unmoved_objects();
  void reclaim_humongous_objects();
  void redirty_cards();
  void free_evacuated(const std::vector<Region*>& regions);

  Heap& heap_;
  const Environment& environment_;
  const Snapshot& snapshot_;
  const EvacuationOrder& order_;
  PauseRecord& record_;
  kit::WorkQueues& queues_;
  ReachedRegions& reached_;
  CopyRegions survivor_space_, old_space_;
  PauseRoots roots_;
  std::deque<PauseWorker> workers_;
  std::vector<Region*> collection_set_, humongous_candidates_;
  bool has_unmoved_objects_ = false;
  PauseWork work_;
};

}  // namespace heapstress::g1
