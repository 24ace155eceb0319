// How large the young generation and the heap should be, and how long objects stay young.
#pragma once

#include <array>

#include "allocators/g1/policy/pause_model.hpp"
#include "allocators/g1/settings.hpp"

namespace heapstress::g1 {

/// The heap at the end of a pause, when eden is empty.
struct Occupancy {
  uint32_t capacity_regions = 0;
  uint32_t old_regions = 0;  // humongous ones included
  uint32_t survivor_regions = 0;
  size_t survivor_bytes = 0;

  uint32_t used_regions() const { return old_regions + survivor_regions; }
};

/// What the next pause must do besides the young generation, and how soon it may come.
struct NextPause {
  double old_work_ns = 0;
  size_t old_live_bytes = 0;
  size_t least_eden_bytes = 0;
};

struct YoungPlan {
  uint32_t eden_regions = 1;
  uint32_t max_survivor_regions = 1;
  /// Mutators stop short of the last so many free regions, even before eden is full.
  uint32_t copy_reserve_regions = 0;
};

struct YoungBounds {
  uint32_t least_regions, most_regions;
};

YoungBounds young_bounds(const Settings& settings, uint32_t capacity_regions);

/// The largest eden within the bounds whose pause should meet the goal and find room for its survivors.
YoungPlan plan_young(const Settings& settings, const PauseModel& model, const Occupancy& occupancy,
                     const NextPause& next);

/// The lowest age at which the survivors up to that age overfill their target. `survivor_survival` is the
/// share of survivors that outlived the last pause.
uint32_t tenuring_threshold(const Settings& settings, const std::array<uint64_t, 16>& bytes_by_age,
                            uint32_t max_survivor_regions, double survivor_survival);

/// Never less than the present capacity. `pause_share` is the recent share of time spent in pauses.
uint32_t desired_capacity(const Settings& settings, const Occupancy& occupancy, double pause_share);

}  // namespace heapstress::g1
