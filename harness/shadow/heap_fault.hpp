#pragma once

#include <string>

#include "harness/shadow/shadow_heap.hpp"
#include "harness/shadow/thread_model.hpp"

namespace heapstress {

// Thrown where the real heap and the shadow graph disagree.
struct HeapFault {
  std::string kind;
  std::string message;
  ShadowIndex subject = 0;  // the object whose path from a root explains the fault
};

// As "object #3:2053 (2 slots, 48 bytes, from mutator-1)".
std::string describe_object(const ShadowHeap& shadow, ShadowIndex object);

// A shortest path from a root, or "" if there is none. Other threads may still be running.
std::string describe_path(const ShadowHeap& shadow, ThreadModels threads, ShadowIndex object);

}  // namespace heapstress
