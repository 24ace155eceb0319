#include "harness/campaign/pool.hpp"

#include <atomic>
#include <barrier>
#include <thread>

#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

void run_each(const std::vector<JobNeeds>& needs, const Capacity& capacity,
              const std::function<void(size_t)>& run) {
  std::vector<Job> jobs(needs.size());
  for (size_t index = 0; index < needs.size(); ++index)
    jobs[index] = {needs[index], [&, index] { run(index); }};
  run_jobs(jobs, capacity);
}

TEST_CASE("nothing starts beside an exclusive job that a source gives in mid-run") {
  std::atomic<int> running = 0, crowded = 0;
  int given = 0;
  const auto next = [&]() -> std::optional<Job> {
    if (++given > 12) return std::nullopt;
    const bool exclusive = given % 3 == 0;
    return Job{{0, exclusive}, [&, exclusive] {
                 ++running;
                 std::this_thread::sleep_for(std::chrono::milliseconds(5));
                 if (running-- != 1 && exclusive) ++crowded;
               }};
  };
  run_jobs(next, {4});
  CHECK(crowded == 0);
}

TEST_CASE("jobs that fit run together") {
  std::barrier all_three(3);
  std::atomic<int> done = 0;
  run_each(std::vector<JobNeeds>(6, {10}), {3, [] { return 30; }}, [&](size_t) {
    all_three.arrive_and_wait();
    ++done;
  });
  CHECK(done == 6);
}

TEST_CASE("memory limits company, and an oversized or exclusive job runs alone") {
  const std::vector<JobNeeds> jobs = {{40}, {1, true}, {40}, {40}, {500}, {40}, {1, true}, {40}, {40}};
  const auto weight = [&](size_t job) { return jobs[job].exclusive ? 500 : jobs[job].memory_bytes; };
  std::atomic<uint64_t> load = 0, overloads = 0, runs = 0;
  run_each(jobs, {8, [] { return 100; }}, [&](size_t job) {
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
  CHECK_THROWS_WITH(run_each(std::vector<JobNeeds>(5), {1}, failing), "1");
  CHECK(runs == 1);
  CHECK(free_memory_bytes() > 0);
}

}  // namespace
}  // namespace heapstress
