// Lets a checkpoint cost in proportion to what has changed, without taking the collector's word for anything.
//
// An object that a walk finds where it was before the last collection becomes watched. Between checkpoints:
//
//   - `addresses` has the words of all watched objects, which overlap nowhere;
//   - `loose_slots`, with those that the threads have noted, has all their slots whose target is not watched;
//   - `digest`, with the threads' changes, is the sum over all their other words, as those ought to be.
//
// A partial checkpoint sums that memory, which is far quicker than walking it. If the sum is right, every
// watched object is intact in its place, and so are the edges between them. What is left is a walk from the
// roots and the loose slots that stops at watched objects. Together they cover all that a whole walk would.
//
// They also cover watched objects that have died, which the collector may free, overwrite or unmap. So a
// partial checkpoint can only pass. If anything is amiss, a whole walk decides, and chooses what to watch
// anew.
#pragma once

#include <vector>

#include "checkers/heap/address_map.hpp"
#include "harness/base/guarded_read.hpp"
#include "harness/run/checkpoint.hpp"

namespace heapstress {

struct WatchedObjects {
  AddressMap addresses;
  std::vector<LooseSlot> loose_slots;
  uint64_t digest = 0;
  uint64_t bytes = 0;

  // Before a whole walk.
  void forget(ThreadModels threads);
  // Before a partial walk: takes the threads' changes, and sums the memory. False if the walk must be whole.
  // The digest then counts the loose slots too, and the walk takes out those that it finds to be loose still.
  bool are_unchanged(const Checkpoint& checkpoint, const ReadGuard& guard, AddressMap& scratch);
};

}  // namespace heapstress
