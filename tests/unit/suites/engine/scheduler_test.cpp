#include "suites/engine/scheduler.hpp"

#include <atomic>
#include <barrier>
#include <catch2/catch.hpp>
#include <thread>

namespace heapstress::suites {
namespace {

TEST_CASE("jobs that fit run together") {
  std::barrier all_three(3);
  std::atomic<int> done = 0;
  run_scheduled(std::vector<JobNeeds>(6, {10}), {3, [] { return 30; }}, [&](size_t) {
    all_three.arrive_and_wait();
    ++done;
  });
  CHECK(done == 6);
}

TEST_CASE("memory limits company, and an oversized or exclusive job runs alone") {
  const std::vector<JobNeeds> jobs = {{40}, {1, true}, {40}, {40}, {500}, {40}, {1, true}, {40}, {40}};
  const auto weight = [&](size_t job) { return jobs[job].exclusive ? 500 : jobs[job].memory_bytes; };
  std::atomic<uint64_t> load = 0, overloads = 0, runs = 0;
  run_scheduled(jobs, {8, [] { return 100; }}, [&](size_t job) {
    const uint64_t total = load += weight(job);
    if (total > 100 && total != weight(job)) ++overloads;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    load -= weight(job);
    ++runs;
  });
  CHECK(overloads == 0);
  CHECK(runs == jobs.size());
}

TEST_CASE("an exception stops the queue and reaches the caller") {
  int runs = 0;
  const auto failing = [&](size_t) { throw std::runtime_error(std::to_string(++runs)); };
  CHECK_THROWS_WITH(run_scheduled(std::vector<JobNeeds>(5), {1}, failing), "1");
  CHECK(runs == 1);
  CHECK(free_memory_bytes() > 0);
}

}  // namespace
}  // namespace heapstress::suites
