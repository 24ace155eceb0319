// The heap is one range:
//
//   | old                          | survivor | eden          ... | survivor |
//
// Eden lies between the survivor spaces, so whichever of them is in use forms one range with it, and all
// three can be resized after a scavenge. A full collection empties the young generation and may move the
// boundary.
//
// Invariants between collections: the to-space is empty; the old generation is a gapless row of objects and
// fillers, each of them recorded in `starts`; an old slot that refers to a young object lies on a dirty card.
#pragma once

#include <array>

#include "allocators/kit/tracing/card_table.hpp"
#include "allocators/kit/tracing/object_starts.hpp"
#include "allocators/parallel/space.hpp"

namespace heapstress::parallel {

struct YoungSizes {
  size_t eden_bytes = 0, survivor_bytes = 0;
};

class Generations {
 public:
  explicit Generations(size_t heap_bytes);

  Range whole() const { return {memory_.start(), memory_.end()}; }
  Range young() const { return {old.range().end, memory_.end()}; }
  Space& from() { return survivors_[from_index_]; }
  Space& to() { return survivors_[1 - from_index_]; }
  const Space& from() const { return survivors_[from_index_]; }
  const Space& to() const { return survivors_[1 - from_index_]; }
  // All of the young generation but the to-space.
  Range scavenged() const;
  // In order of address.
  std::array<Range, 4> used_ranges() const;
  size_t used_bytes() const;

  // Zero if it does not fit. The memory is not cleared.
  Address allocate_old(size_t bytes);
  void remember(const hs_ref* slot) { cards.set(cards.card_of(slot), kit::CardTable::kDirty); }
  void remember(std::span<hs_ref> slots);

  // After a scavenge that emptied eden and the from-space.
  void swap_survivors(YoungSizes sizes);
  // When all that is alive lies at the bottom of the heap.
  void lay_out(size_t live_bytes, size_t old_bytes, YoungSizes sizes);

 private:
  void place_eden(size_t bytes);

  kit::ReservedMemory memory_;
  std::array<Space, 2> survivors_;
  size_t from_index_ = 0;

 public:
  Space old, eden;
  kit::CardTable cards;
  kit::ObjectStarts starts;
};

}  // namespace heapstress::parallel
