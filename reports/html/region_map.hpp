#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace heapstress::html {

enum class RegionType : uint8_t { kEden, kSurvivor, kOld, kHumongous, kFree };

RegionType region_type_named(std::string_view name);

struct RegionChange {
  uint64_t time_ns = 0;
  uint32_t index = 0;
  RegionType from = RegionType::kFree;
  RegionType to = RegionType::kFree;
};

constexpr size_t kRegionMapColumns = 240;
constexpr uint32_t kMostRegionMapRows = 96;
constexpr int kRegionShades = 4;

// A grid of regions against time, with one letter to a cell. A cell that was never in use is '.'. Any other
// is 'a' + type * kRegionShades + shade: the type that it had for longest, and in quarters, rounded up, how
// much of it was in use. So a region that was taken only for a moment still shows.
struct RegionMap {
  uint64_t regions_per_row = 1;
  std::vector<std::string> rows;  // from the lowest address up
};

// `changes` are in the order of time, between `start_ns` and `end_ns`. Regions without one count as free.
RegionMap region_map_of(const std::vector<RegionChange>& changes, uint64_t start_ns, uint64_t end_ns);

}  // namespace heapstress::html
