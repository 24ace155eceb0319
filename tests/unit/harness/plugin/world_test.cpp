#include "harness/plugin/heap.hpp"

#include <atomic>
#include <set>
#include <thread>
#include <vector>

#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("no thread runs while another has stopped the world") {
  constexpr uint32_t kThreads = 6;
  constexpr uint32_t kStopsByEach = 50;
  const hs_world& world = world_service();
  std::atomic<uint32_t> working = 0;
  std::atomic<uint32_t> intrusions = 0;
  uint32_t stops = 0;  // guarded by the stop itself

  const auto take_part = [&] {
    world.join();
    for (uint32_t own_stops = 0; own_stops < kStopsByEach;) {
      ++working;
      std::this_thread::yield();
      --working;
      world.yield();
      if (world.try_stop() == 0) continue;
      intrusions += working;
      ++stops;
      ++own_stops;
      world.resume();
    }
    world.leave();
  };
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) thread = std::thread(take_part);
  for (std::thread& thread : threads) thread.join();

  CHECK(intrusions == 0);
  CHECK(stops == kThreads * kStopsByEach);
}

TEST_CASE("a thread gets to run between two stops") {
  const hs_world& world = world_service();
  std::atomic<bool> has_joined = false;
  std::atomic<bool> is_done = false;
  uint64_t polls = 0;  // read only during a stop
  std::thread other([&] {
    world.join();
    has_joined = true;
    for (; !is_done; ++polls) world.yield();
    world.leave();
  });
  while (!has_joined) std::this_thread::yield();

  world.join();
  std::set<uint64_t> polls_at_stops;
  for (uint32_t stop = 0; stop < 100; ++stop) {
    if (world.try_stop() != 0) polls_at_stops.insert(polls);
    world.resume();
  }
  is_done = true;
  world.leave();
  other.join();
  CHECK(polls_at_stops.size() == 100);
}

}  // namespace heapstress
