// Snapshot at the beginning: marking finds every object that was reachable when it began.
//
// The snapshot is the old objects below each region's marking_top. Newer objects count as live, and the
// survivors of the starting pause are roots. A mutator can hide an object of the snapshot only by
// overwriting a reference to it, or gain one from outside the snapshot only through a weak table; its
// barriers report both here. No old region is evacuated meanwhile, so grey objects stay where they are.
#pragma once

#include "allocators/g1/heap/heap.hpp"
#include "allocators/g1/marking/mark_stack.hpp"

namespace heapstress::g1 {

class Snapshot {
 public:
  explicit Snapshot(Heap& heap)
      : heap_(heap), grey_(heap.regions.start(), heap.regions.bytes(), heap.situations) {}

  /// Changes only while the world is stopped.
  bool is_active() const { return active_; }
  MarkStack& grey() { return grey_; }

  bool contains(hs_ref object) const {
    return kit::address_of(object) < heap_.regions.containing(object).marking_top;
  }
  bool is_unmarked(hs_ref object) const { return contains(object) && !heap_.next_marks->is_marked(object); }
  /// True if the caller must now see to it that the object is scanned.
  bool mark(hs_ref object) { return contains(object) && heap_.next_marks->mark(object); }

  /// Marks the objects, and leaves the scanning to the marking workers.
  void shade(std::span<const hs_ref> objects) {
    std::vector<Grey> fresh;
    fresh.reserve(objects.size());
    for (hs_ref object : objects) {
      if (object != nullptr && mark(object)) fresh.emplace_back(object);
    }
    grey_.push(fresh);
  }

  void begin(size_t stack_entries) {
    assert(kit::world_is_stopped() && !active_);
    for (Region& region : heap_.regions.all()) {
      if (region.type() != RegionType::kOld && region.type() != RegionType::kStartsHumongous) continue;
      region.marking_top = region.top();
      region.next_marks_limit = region.is_humongous() ? region.bottom + kit::kWordBytes : region.top();
    }
    grey_.reset(stack_entries);
    active_ = true;
  }
  void end() {
    assert(kit::world_is_stopped());
    active_ = false;
  }

 private:
  Heap& heap_;
  bool active_ = false;
  alignas(kit::kCacheLineBytes) MarkStack grey_;
};

}  // namespace heapstress::g1
