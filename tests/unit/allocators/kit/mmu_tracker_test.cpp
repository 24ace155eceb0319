#include "allocators/kit/report/mmu_tracker.hpp"

#include <algorithm>
#include <catch2/catch.hpp>

#include "harness/base/random.hpp"

namespace heapstress::kit {
namespace {

TEST_CASE("a pause across the window's edge counts in part") {
  MmuTracker tracker(150);
  CHECK(tracker.add_pause(0, 20) == 20);
  CHECK(tracker.add_pause(150, 160) == 20);
  CHECK(tracker.add_pause(200, 500) == 150);
}

TEST_CASE("the window agrees with counting tick by tick, and a delay is the least that keeps the budget") {
  constexpr uint32_t kWindow = 150, kBudget = 75;
  Random random(GENERATE(range(1, 6)));
  MmuTracker tracker(kWindow);
  std::vector<char> is_paused(kWindow, 0);
  const auto paused_in_last_window = [&] {
    return std::count(is_paused.end() - kWindow, is_paused.end(), 1);
  };
  const auto paused_if = [&](uint64_t delay, uint64_t pause) {
    const size_t now = is_paused.size();
    is_paused.resize(now + delay, 0);
    is_paused.resize(now + delay + pause, 1);
    const auto paused = paused_in_last_window();
    is_paused.resize(now);
    return paused;
  };

  for (int step = 0; step < 300; ++step) {
    is_paused.resize(is_paused.size() + random.skewed(2 * kWindow), 0);
    const uint64_t now = is_paused.size();
    const uint64_t planned = random.between(1, kBudget);
    const uint64_t delay = tracker.delay_ns(now, planned, kBudget);
    REQUIRE(paused_if(delay, planned) <= kBudget);
    if (delay > 0) REQUIRE(paused_if(delay - 1, planned) > kBudget);

    is_paused.resize(now + random.skewed(2 * kWindow), 1);
    REQUIRE(tracker.add_pause(now, is_paused.size()) == static_cast<uint64_t>(paused_in_last_window()));
  }
}

}  // namespace
}  // namespace heapstress::kit
