#include "reports/html/series.hpp"

#include <algorithm>
#include <numeric>

namespace heapstress::html {

std::vector<size_t> places_of_extremes(const Series& series, size_t slices) {
  std::vector<size_t> places;
  if (series.size() <= 2 * slices + 2) {
    places.resize(series.size());
    std::iota(places.begin(), places.end(), 0);
    return places;
  }
  const double slice_width = (series.back().x - series.front().x) / static_cast<double>(slices);
  places = {0, series.size() - 1};
  auto first = series.begin();
  for (size_t slice = 1; slice <= slices; ++slice) {
    const double end_x = series.front().x + slice_width * static_cast<double>(slice);
    const auto last = std::find_if(first, series.end(),
                                   [&](const Point& point) { return slice < slices && point.x > end_x; });
    if (first == last) continue;
    const auto [lowest, highest] = std::ranges::minmax_element(first, last, {}, &Point::y);
    places.push_back(lowest - series.begin());
    places.push_back(highest - series.begin());
    first = last;
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

Series thinned(const Series& series, size_t slices) {
  Series kept;
  for (const size_t place : places_of_extremes(series, slices)) kept.push_back(series[place]);
  return kept;
}

}  // namespace heapstress::html
