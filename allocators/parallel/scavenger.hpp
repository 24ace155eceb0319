// A scavenge copies what the roots and the dirty cards reach out of eden and the from-space: into the
// to-space, or into the old generation once it is of age or the to-space is full.
//
// An object for which there is no room stays where it is, and the trace goes on. Every reference is right
// afterwards, but eden is not empty, so a full collection must follow before mutators resume.
#pragma once

#include <deque>

#include "allocators/kit/runtime/runtime.hpp"
#include "allocators/kit/tracing/gang.hpp"
#include "allocators/parallel/scavenge_worker.hpp"

namespace heapstress::parallel {

class Scavenger final : private kit::Tracer {
 public:
  Scavenger(Generations& heap, kit::Runtime& runtime, kit::Gang& gang);

  // With the world stopped. Leaves the spaces' bounds, and eden's and the from-space's tops, as they were.
  ScavengeOutcome run(const ScavengePlan& plan);

 private:
  hs_ref survivor(hs_ref object) override;
  void keep_alive(hs_ref* slot) override { workers_[0].update(slot); }
  void drain() override { workers_[0].drain_own(); }

  void scan_stripe(ScavengeWorker& worker, Range stripe);

  Generations& heap_;
  kit::Runtime& runtime_;
  kit::Gang& gang_;
  kit::WorkQueues queues_;
  std::deque<ScavengeWorker> workers_;
  Range scavenged_;
};

}  // namespace heapstress::parallel
