#pragma once

#include "harness/model/operation.hpp"

// Removing a range of operations changes what later loads yield, and so all that follows. These edits follow
// the objects instead, and leave what happens to the remaining ones as it was.
namespace heapstress {

// Makes no object in that range of places, except those through which an object outside it is held or
// reached. Operations that then do nothing go too.
Script without_objects(const Script& script, size_t first, size_t length);

// Leaves out each load or move whose result no later operation reads.
Script without_unused_fetches(const Script& script);

}  // namespace heapstress
