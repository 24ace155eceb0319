#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "reports/html/timeline.hpp"

namespace heapstress::html {
namespace {

// For each type but free, the time that a cell's regions had it, in widths of a column.
using RegionCell = std::array<double, static_cast<size_t>(RegionType::kFree)>;
using RegionRow = std::array<RegionCell, kRegionMapColumns>;

void add_tenure(RegionRow& row, RegionType type, double from_column, double to_column) {
  if (type == RegionType::kFree) return;
  const size_t end = std::min(static_cast<size_t>(std::ceil(to_column)), kRegionMapColumns);
  for (auto column = static_cast<size_t>(from_column); column < end; ++column) {
    const auto left = static_cast<double>(column);
    row[column][static_cast<size_t>(type)] += std::min(to_column, left + 1) - std::max(from_column, left);
  }
}

char letter_of(const RegionCell& cell, uint64_t regions_per_row) {
  const double share = std::accumulate(cell.begin(), cell.end(), 0.0) / static_cast<double>(regions_per_row);
  if (share <= 0) return '.';
  const auto type = std::ranges::max_element(cell) - cell.begin();
  const int shade = std::min(static_cast<int>(std::ceil(share * kRegionShades)), kRegionShades) - 1;
  return static_cast<char>('a' + type * kRegionShades + shade);
}

}  // namespace

RegionType region_type_named(std::string_view name) {
  if (name == "Free") return RegionType::kFree;
  if (name == "Eden") return RegionType::kEden;
  if (name == "Survivor") return RegionType::kSurvivor;
  return name.ends_with("Humongous") ? RegionType::kHumongous : RegionType::kOld;  // a JVM's archives too
}

RegionMap region_map_of(const std::vector<RegionChange>& changes, uint64_t start_ns, uint64_t end_ns) {
  if (changes.empty() || end_ns <= start_ns) return {};
  const uint32_t last_index = std::ranges::max(changes, {}, &RegionChange::index).index;
  RegionMap map{.regions_per_row = last_index / kMostRegionMapRows + 1};
  std::vector<RegionRow> grid(last_index / map.regions_per_row + 1);

  struct Tenure {
    RegionType type;
    double from_column;
  };
  std::unordered_map<uint32_t, Tenure> current;
  const double column_ns = static_cast<double>(end_ns - start_ns) / kRegionMapColumns;
  for (const RegionChange& change : changes) {
    const double column = static_cast<double>(change.time_ns - start_ns) / column_ns;
    Tenure& tenure = current.try_emplace(change.index, Tenure{change.from, 0}).first->second;
    add_tenure(grid[change.index / map.regions_per_row], tenure.type, tenure.from_column, column);
    tenure = {change.to, column};
  }
  for (const auto& [index, tenure] : current) {
    add_tenure(grid[index / map.regions_per_row], tenure.type, tenure.from_column, kRegionMapColumns);
  }

  for (const RegionRow& row : grid) {
    std::string& letters = map.rows.emplace_back();
    for (const RegionCell& cell : row) letters += letter_of(cell, map.regions_per_row);
  }
  return map;
}

}  // namespace heapstress::html
