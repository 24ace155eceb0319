#pragma once

#include <string>

#include "harness/mutator/mutator.hpp"
#include "harness/run/controller.hpp"
#include "harness/run/proof.hpp"
#include "stressors/catalog.hpp"

namespace heapstress {

// The size in the heap of a checked object, whose first payload word is its id.
constexpr uint64_t object_bytes(uint32_t slots, uint32_t payload_words) {
  return sizeof(hs_object) + 8 * (uint64_t{slots} + payload_words + 1);
}

// -Xmn for a part of the heap, in whole MiB.
std::string young_flag(uint64_t heap_bytes, uint32_t heap_divisor);

// A young collection where there is such a thing, and otherwise a full one.
void collect_young(Mutator& mutator);

// Runs a whole concurrent cycle. False if the plugin cannot wait for one, or this is not thread 0.
bool complete_cycle(Mutator& mutator, const Controller& controller);

}  // namespace heapstress
