#pragma once

#include <string>

#include "harness/model/case_spec.hpp"
#include "harness/mutator/mutator.hpp"
#include "harness/run/controller.hpp"
#include "harness/run/proof.hpp"
#include "harness/worker/registry.hpp"

namespace heapstress {

// The size in the heap of a checked object, whose first payload word is its id.
constexpr uint64_t object_bytes(uint32_t slots, uint32_t payload_words) {
  return sizeof(hs_object) + 8 * (uint64_t{slots} + payload_words + 1);
}

// -Xmn for a part of the heap, in whole MiB.
std::string young_flag(uint64_t heap_bytes, uint32_t heap_divisor);

// A young collection where there is such a thing, and otherwise a full one.
void collect_young(Mutator& mutator);

// Young collections, until `object` has left the young generation or should have.
void promote(Mutator& mutator, Reg object);

// Runs a whole concurrent cycle. False if the plugin cannot wait for one, or this is not thread 0.
bool complete_cycle(Mutator& mutator, const Controller& controller);

// All threads call it. Thread 0 runs `step` while the others wait.
template <typename Step>
void run_on_first_thread(Controller& controller, Step&& step) {
  controller.barrier();
  if (controller.thread_index() == 0) step();
  controller.barrier();
}

}  // namespace heapstress
