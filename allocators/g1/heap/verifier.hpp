#pragma once

#include "allocators/g1/heap/heap.hpp"
#include "allocators/kit/runtime/roots.hpp"

namespace heapstress::g1 {

/// The self-check of -XX:+VerifyBeforeGC and -XX:+VerifyAfterGC. Traces from the roots, with the world
/// stopped, and tests each reference against the invariants in heap.hpp. Aborts at the first that is broken.
void verify_heap(Heap& heap, kit::RootSet& roots, const char* when);

}  // namespace heapstress::g1
