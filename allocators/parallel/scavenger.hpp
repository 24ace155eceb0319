// A scavenge copies what the roots and the dirty cards reach out of eden and the from-space: into the
// to-space, or into the old generation once it is of age or the to-space is full.
//
// An object for which there is no room stays where it is, and the trace goes on. Every reference is right
// afterwards, but eden is not empty, so a full collection must follow before mutators resume.
#pragma once

#include "allocators/kit/copying/copier.hpp"
#include "allocators/kit/runtime/runtime.hpp"
#include "allocators/kit/tracing/gang.hpp"
#include "allocators/parallel/generations.hpp"

namespace heapstress::parallel {

struct ScavengeOutcome {
  kit::CopyTotals totals;
  kit::ReferenceCounts references;
};

/// With the world stopped. Leaves the spaces' bounds, and eden's and the from-space's tops, as they were.
ScavengeOutcome scavenge_young(Generations& heap, kit::Runtime& runtime, kit::Gang& gang,
                               kit::WorkQueues& queues, kit::CopyRules rules);

}  // namespace heapstress::parallel
