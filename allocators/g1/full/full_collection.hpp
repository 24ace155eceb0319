// The full collection: mark, give each object a destination, adjust every reference, move. Afterwards every
// object is old, every card is clean and no region has a remembered set. Regions with pins stay as they are.
#pragma once

#include "allocators/g1/environment.hpp"
#include "allocators/g1/full/compactor.hpp"
#include "allocators/kit/tracing/parallel_marker.hpp"

namespace heapstress::g1 {

enum class Compaction {
  kParallel,  // each worker may leave one region partly filled, and humongous objects stay
  kMaximal    // the last resort: one worker slides everything, humongous objects too
};

class FullCollection : private kit::Tracer {
 public:
  /// No cycle is running, every thread's TLAB is retired and its dirty cards are flushed.
  FullCollection(Heap& heap, const Environment& environment, Compaction compaction);

  void run(FullRecord& record);

 private:
  hs_ref survivor(hs_ref object) override { return heap_.scratch_marks.is_marked(object) ? object : nullptr; }
  void keep_alive(hs_ref* slot) override { marker_.mark(*slot); }
  void drain() override { marker_.trace(); }

  kit::ReferenceCounts mark();
  void plan();
  void plan_region(Compactor& compactor, Region& region) const;
  void adjust();
  void compact();
  void retype_regions();

  Heap& heap_;
  const Environment& environment_;
  const Compaction compaction_;
  kit::ParallelMarker marker_;
  std::vector<Placement> placements_;
  std::vector<Compactor> compactors_;
};

}  // namespace heapstress::g1
