// Concurrent refinement turns dirty cards into remembered-set entries, so that pauses have fewer to scan.
//
// A card is cleaned before it is scanned, and both that and a mutator's dirtying are atomic exchanges. So of
// a racing store, either the scan sees the value or the mutator sees a clean card and logs it again.
//
// A card that refers to a young object has to be scanned by the next pause anyway. It is made dirty again
// and goes to Heap::young_cards, where further stores to it cost nothing.
#pragma once

#include "allocators/g1/heap/heap.hpp"

namespace heapstress::g1 {

inline bool refinement_is_due(const Heap& heap) {
  return heap.settings.refinement_threads > 0 &&
         heap.unrefined_cards.card_count() > heap.settings.refinement_threshold_cards;
}

/// One bounded step, for a thread that is joined to the world.
void refine_one_buffer(Heap& heap);

}  // namespace heapstress::g1
