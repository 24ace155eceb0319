#pragma once

#include "allocators/g1/background.hpp"
#include "allocators/g1/pauses.hpp"

namespace heapstress::g1 {

/// Collections that a mutator asks for, and its control over the cycle. Every call is a safepoint.
class Requests {
 public:
  /// The breakpoints. Null ends the list.
  static constexpr const char* kPhaseNames[] = {"marking-started", "marking-midway", "before-remark",
                                                "rebuild-started", "before-cleanup", nullptr};

  Requests(const Settings& settings, const Environment& environment, Pauses& pauses, Cycle& cycle,
           Background& background)
      : settings_(settings),
        environment_(environment),
        pauses_(pauses),
        cycle_(cycle),
        background_(background) {}

  hs_status collect(uint32_t kind);
  void collect_for_metadata(kit::MetadataNeed need, uint64_t bytes);

  /// The caller takes the steps of a held cycle itself, so a breakpoint is exact however threads are
  /// scheduled.
  hs_status run_to(uint32_t breakpoint);
  void finish_cycle();

 private:
  void start_cycle_unless_running(const Pauses::Request& request);
  void await_end_of_cycle();
  void step_held_cycle_to(Cycle::Phase phase, size_t step_slots);

  const Settings& settings_;
  const Environment& environment_;
  Pauses& pauses_;
  Cycle& cycle_;
  Background& background_;
};

}  // namespace heapstress::g1
