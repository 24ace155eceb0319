#include "reports/html/timeline.hpp"

#include <algorithm>
#include <random>

#include "tests/unit/catch.hpp"

namespace heapstress::html {
namespace {

constexpr uint64_t kMs = 1'000'000;

TEST_CASE("minimum utilisation is that of the worst of all windows") {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Pause> pauses;
    std::vector<bool> is_paused;  // for each nanosecond
    while (is_paused.size() < 200) {
      is_paused.insert(is_paused.end(), random() % 30, false);
      pauses.push_back({is_paused.size(), random() % 12});
      is_paused.insert(is_paused.end(), pauses.back().duration_ns, true);
    }
    const auto window_ns = static_cast<ptrdiff_t>(1 + random() % 200);
    ptrdiff_t worst_ns = 0;
    for (auto start = is_paused.begin(); start + window_ns <= is_paused.end(); ++start) {
      worst_ns = std::max(worst_ns, std::count(start, start + window_ns, true));
    }
    REQUIRE(minimum_utilisation(pauses, window_ns) ==
            Approx(1 - static_cast<double>(worst_ns) / static_cast<double>(window_ns)));
  }
}

TEST_CASE("statistics count every pause") {
  std::vector<Pause> pauses;
  for (uint64_t ms = 1; ms <= 200; ++ms)
    pauses.push_back({(ms - 1) * 500 * kMs, ms * kMs, ms, PauseKind::kYoung});
  const PauseStatistics statistics = statistics_of(pauses, 100'000 * kMs);
  CHECK(statistics.median_ms == 100);
  CHECK(statistics.p99_ms == 198);
  CHECK(statistics.longest_ms == 200);
  CHECK(statistics.total_ms == 20'100);
  uint64_t binned = 0;
  for (const PauseBin& bin : statistics.histogram) binned += bin.counts[0];
  CHECK(binned == 200);
  CHECK(statistics.utilisation.front() == Point{200, 0});
  CHECK(statistics.utilisation.back().y == Approx(1 - 0.201));
}

}  // namespace
}  // namespace heapstress::html
