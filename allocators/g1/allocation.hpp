// The ways to a new object, from the quickest: the thread's buffer, a new buffer or a piece of eden, an
// evacuation pause, a full collection, a maximal compaction. The thread that runs a pause allocates before
// the world resumes, so null means that the heap really had no room.
#pragma once

#include "allocators/g1/background.hpp"
#include "allocators/g1/pauses.hpp"

namespace heapstress::g1 {

class Allocation {
 public:
  Allocation(Heap& heap, const Environment& environment, Eden& eden, Pauses& pauses, Background& background)
      : heap_(heap), environment_(environment), eden_(eden), pauses_(pauses), background_(background) {}

  /// A safepoint.
  hs_ref allocate(Mutator& mutator, hs_shape shape) {
    const size_t bytes = hs_shape_bytes(shape);
    Address start = mutator.tlab.allocate(bytes);
    if (start == 0) start = allocate_slowly(mutator, bytes);
    if (start != 0) kit::object_at(start)->shape = shape;
    return kit::object_at(start);
  }

 private:
  Address allocate_slowly(Mutator& mutator, size_t bytes);
  Address allocate_or_collect(Mutator& mutator, size_t bytes);
  Address collect_and_allocate(Mutator& mutator, size_t bytes);
  Address try_allocate(Mutator& mutator, size_t bytes, Eden::Urgency urgency);
  Address allocate_in_eden(Mutator& mutator, size_t bytes);
  size_t tlab_bytes() const;
  bool is_humongous(size_t bytes) const { return bytes >= heap_.settings.humongous_bytes(); }

  Heap& heap_;
  const Environment& environment_;
  Eden& eden_;
  Pauses& pauses_;
  Background& background_;
};

}  // namespace heapstress::g1
