#pragma once

#include <string>

#include "harness/shadow/shadow_heap.hpp"
#include "harness/shadow/thread_model.hpp"

namespace heapstress {

// Thrown where the real heap and the shadow graph disagree.
struct HeapFault {
  std::string kind;
  std::string message;
  ShadowIndex victim = 0;   // the object whose path from a root explains the fault
  ShadowIndex missing = 0;  // the object that a reference should have led to
};

// As "object #3:2053 (2 slots, 48 bytes, from mutator-1)".
std::string describe_object(const ShadowHeap& shadow, ShadowIndex object);

// Other threads may still be running during these two.

// A shortest path from a root. If there is none, one from an ephemeron, a finalizer or a weak reference, or
// "".
std::string describe_path(const ShadowHeap& shadow, ThreadModels threads, ShadowIndex object);

// What takes a collector to the object besides slots and registers, as "#3:2053 also has: pin 0 of mutator-1;
// a finalizer.", or "" if nothing does.
std::string describe_other_holds(const ShadowHeap& shadow, ThreadModels threads, ShadowIndex object);

}  // namespace heapstress
