#include "reports/html/timeline.hpp"

#include <algorithm>

#include "tests/unit/catch.hpp"

namespace heapstress::html {
namespace {

TEST_CASE("thinning keeps both ends and every lone peak and dip") {
  Series series;
  for (int index = 0; index < 100'000; ++index) series.push_back({index * 0.5, 100.0 + index % 7});
  Series wanted = {series.front(), series.back()};
  for (size_t index = 1'234; index < series.size(); index += 9'001) {
    series[index].y = index % 2 == 0 ? 500 : 1;
    wanted.push_back(series[index]);
  }
  const Series kept = thinned(series, 50);
  CHECK(kept.size() <= 102);
  CHECK(std::ranges::is_sorted(kept, {}, &Point::x));
  for (const Point& point : wanted) CHECK(std::ranges::count(kept, point) == 1);
}

TEST_CASE("a short series is kept whole, and one that takes no time keeps its peak") {
  const Series few = {{0, 1}, {1, 2}, {2, 3}};
  CHECK(thinned(few, 1) == few);
  CHECK(thinned({}, 10).empty());
  Series instant(100, {5, 1});
  instant[40].y = 9;
  CHECK(std::ranges::count(thinned(instant, 10), 9, &Point::y) == 1);
}

}  // namespace
}  // namespace heapstress::html
