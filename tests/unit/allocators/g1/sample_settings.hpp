#pragma once

#include "allocators/g1/settings.hpp"

namespace heapstress::g1 {

inline constexpr size_t kRegionBytes = 1 << 20;

/// A hundred regions, so that a count of regions is also a percentage.
inline Settings sample_settings() {
  return {.region_bytes = kRegionBytes, .max_regions = 100, .initial_regions = 100};
}

}  // namespace heapstress::g1
