#include "allocators/g1/policy/sizing.hpp"

#include <cmath>

namespace heapstress::g1 {
namespace {

uint32_t percent_of(uint32_t regions, uint32_t percent) { return regions * percent / 100; }
uint32_t minus_or_zero(uint32_t from, uint32_t amount) { return from - std::min(from, amount); }

/// The largest value in [least, most] that passes, or `least`. Nothing passes above a value that fails.
template <typename Test>
uint32_t largest_passing(uint32_t least, uint32_t most, Test passes) {
  while (least < most) {
    const uint32_t middle = most - (most - least) / 2;
    if (passes(middle)) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

}  // namespace

YoungBounds young_bounds(const Settings& settings, uint32_t capacity_regions) {
  uint32_t least = settings.min_young_regions, most = settings.max_young_regions;
  if (most == 0) most = std::max({1U, least, percent_of(capacity_regions, settings.max_young_percent)});
  if (least == 0) least = std::clamp(percent_of(capacity_regions, settings.min_young_percent), 1U, most);
  return {least, most};
}

YoungPlan plan_young(const Settings& settings, const PauseModel& model, const Occupancy& occupancy,
                     const NextPause& next) {
  const auto region_bytes = static_cast<double>(settings.region_bytes);
  const uint32_t spare_regions = percent_of(occupancy.capacity_regions, settings.reserve_percent);
  const auto copy_regions = [&](uint32_t eden) {
    const double bytes =
        model.surviving_bytes(eden * region_bytes, occupancy.survivor_bytes) + next.old_live_bytes;
    return static_cast<uint32_t>(std::ceil(bytes / region_bytes));
  };
  const auto has_room = [&](uint32_t eden) {
    return occupancy.used_regions() + eden + copy_regions(eden) + spare_regions <= occupancy.capacity_regions;
  };
  const auto is_quick_enough = [&](uint32_t eden) {
    return eden * settings.region_bytes <= next.least_eden_bytes ||
           model.young_pause_ns(eden * region_bytes, occupancy.survivor_bytes) + next.old_work_ns <=
               settings.pause_goal_ms * 1e6;
  };

  const YoungBounds bounds = young_bounds(settings, occupancy.capacity_regions);
  const auto eden_within = [&](uint32_t young) {
    return std::max(1U, minus_or_zero(young, occupancy.survivor_regions));
  };
  YoungPlan plan;
  plan.eden_regions = largest_passing(eden_within(bounds.least_regions), eden_within(bounds.most_regions),
                                      [&](uint32_t eden) { return has_room(eden) && is_quick_enough(eden); });
  plan.max_survivor_regions =
      (plan.eden_regions + occupancy.survivor_regions - 1) / settings.survivor_ratio + 1;
  plan.copy_reserve_regions =
      std::min(copy_regions(plan.eden_regions),
               minus_or_zero(settings.max_regions, occupancy.used_regions() + plan.eden_regions));
  return plan;
}

uint32_t tenuring_threshold(const Settings& settings, const std::array<uint64_t, 16>& bytes_by_age,
                            uint32_t max_survivor_regions, double survivor_survival) {
  // If hardly any survivors die, keeping them young only means copying them again.
  constexpr double kFutileSurvival = 0.9;
  constexpr uint64_t kCheapBytes = 256 << 10;
  uint64_t target_bytes =
      max_survivor_regions * settings.region_bytes * settings.target_survivor_percent / 100;
  if (survivor_survival >= kFutileSurvival) target_bytes = std::min(target_bytes, kCheapBytes);
  uint64_t bytes = 0;
  for (uint32_t age = 1; age < settings.max_tenuring_threshold; ++age) {
    bytes += bytes_by_age[age];
    if (bytes > target_bytes) return age;
  }
  return settings.max_tenuring_threshold;
}

uint32_t desired_capacity(const Settings& settings, const Occupancy& occupancy, double pause_share) {
  constexpr uint32_t kMostUsedPercent = 60;
  uint32_t regions = occupancy.capacity_regions;
  if (pause_share * (1.0 + settings.gc_time_ratio) > 1) regions += regions / 2;
  regions = std::max(regions, occupancy.used_regions() * 100 / kMostUsedPercent);
  return std::min(regions, settings.max_regions);
}

}  // namespace heapstress::g1
