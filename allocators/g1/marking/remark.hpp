#pragma once

#include "allocators/g1/environment.hpp"
#include "allocators/g1/marking/marker.hpp"

namespace heapstress::g1 {

/// The work of the remark pause: finishes marking, settles the weak tables, frees the regions with nothing
/// live, and starts remembered sets for the regions that are worth evacuating.
class Remark : private kit::Tracer {
 public:
  Remark(Heap& heap, const Environment& environment, Snapshot& snapshot, Marker& marker)
      : Tracer(&environment.gang),
        heap_(heap),
        environment_(environment),
        snapshot_(snapshot),
        marker_(marker) {}

  std::vector<Candidate> run(CyclePauseRecord& pause, kit::ReferenceCounts& references);

 private:
  hs_ref survivor(hs_ref object) override { return snapshot_.is_unmarked(object) ? nullptr : object; }
  void keep_alive(hs_ref* slot) override { snapshot_.shade({slot, 1}); }
  void drain() override { marker_.drain(environment_.gang); }

  void finish_marking();
  std::vector<Candidate> free_dead_regions();
  void publish_marks();
  void forget_cards_of_free_regions();

  Heap& heap_;
  const Environment& environment_;
  Snapshot& snapshot_;
  Marker& marker_;
};

}  // namespace heapstress::g1
