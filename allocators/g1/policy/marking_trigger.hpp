#pragma once

#include <algorithm>

#include "allocators/g1/policy/predictor.hpp"
#include "allocators/g1/settings.hpp"

namespace heapstress::g1 {

/// The old occupancy at which marking starts. After a few cycles, the adaptive form starts it as late as
/// still leaves room for the young generation and for what the old one gains before a cycle bears fruit.
class MarkingTrigger {
 public:
  explicit MarkingTrigger(const Settings& settings) : settings_(settings) {}

  /// From the request for a cycle until its first mixed collection, or its end if it has none.
  void learn_growth(uint32_t old_regions_gained) { growth_regions_.add(old_regions_gained); }

  double threshold_regions() const {
    constexpr unsigned kCyclesToLearn = 3;
    constexpr double kYoungPercent = 20;
    const double one_percent = settings_.max_regions / 100.0;
    if (!settings_.adaptive_marking_start || growth_regions_.samples() < kCyclesToLearn) {
      return settings_.marking_occupancy_percent * one_percent;
    }
    const double kept_free = (settings_.reserve_percent + settings_.heap_waste_percent) * one_percent;
    const double young = std::max<double>(settings_.min_young_regions, kYoungPercent * one_percent);
    return std::max(0.0, settings_.max_regions - kept_free - young - growth_regions_.predict());
  }

 private:
  const Settings& settings_;
  Predictor growth_regions_{0};
};

}  // namespace heapstress::g1
