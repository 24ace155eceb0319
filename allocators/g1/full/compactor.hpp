#pragma once

#include <deque>

#include "allocators/g1/heap/heap.hpp"

namespace heapstress::g1 {

/// What a region will hold once all objects have moved.
struct Placement {
  size_t used_bytes = 0;
  size_t humongous_bytes = 0;  // of an object that starts in it
};

/// Slides the marked objects of some regions towards the lowest of them. It is given its regions in
/// ascending order, and only fills those that it has already been given, so moving in that same order never
/// overwrites an object that has yet to move. Compactors share no region, and work in parallel.
class Compactor {
 public:
  Compactor(Heap& heap, std::span<Placement> placements) : heap_(heap), placements_(placements) {}

  /// These write each marked object's destination into its gc_word.
  void plan_ordinary(Region& region);
  void plan_pinned(Region& region);
  void plan_humongous(Region& first, bool may_move);

  void move_objects();

 private:
  Address place(size_t bytes);
  Region& take_vacant_run(size_t length);
  void set_destination(hs_ref object, Address destination) const;
  Address move(hs_ref object) const;

  Heap& heap_;
  std::span<Placement> placements_;
  std::vector<Region*> sources_, pinned_;
  std::deque<Region*> vacant_;
  Region* target_ = nullptr;
};

}  // namespace heapstress::g1
