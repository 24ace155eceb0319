#pragma once

#include <cstddef>
#include <vector>

namespace heapstress::html {

struct Point {
  double x = 0;
  double y = 0;

  bool operator==(const Point&) const = default;
};

using Series = std::vector<Point>;  // in the order of x

// Divides the range of x into `slices`, and returns the places of the lowest and the highest point in each,
// and of both ends, in order. A series that has no more points than that is kept whole.
std::vector<size_t> places_of_extremes(const Series& series, size_t slices);

Series thinned(const Series& series, size_t slices);

}  // namespace heapstress::html
