#include "allocators/kit/tracing/gang.hpp"
#include "allocators/kit/tracing/work_queues.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::kit {
namespace {

bool each_is_one(const std::vector<std::atomic<int>>& counts) {
  return std::ranges::all_of(counts, [](const std::atomic<int>& count) { return count == 1; });
}

}  // namespace

TEST_CASE("a deque gives its owner the newest element and a thief the oldest") {
  StealDeque<int, 4> deque;
  for (int value = 1; value <= 4; ++value) CHECK(deque.push(value));
  CHECK_FALSE(deque.push(5));
  CHECK(deque.steal() == 1);
  CHECK(deque.push(5));
  CHECK(deque.pop() == 5);
  CHECK(deque.steal() == 2);
  CHECK(deque.pop() == 4);
  CHECK(deque.pop() == 3);
  CHECK_FALSE(deque.pop());
  CHECK_FALSE(deque.steal());
}

TEST_CASE("an owner and thieves who race take each element once") {
  constexpr int kElements = 200'000;
  StealDeque<int, 4> deque;
  std::vector<std::atomic<int>> taken(kElements);
  const auto take = [&](std::optional<int> element) {
    if (element) ++taken[*element];
    return element.has_value();
  };
  const auto steal = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) take(deque.steal());
  };
  {
    const std::jthread first_thief(steal), second_thief(steal);
    for (int element = 0; element < kElements; ++element) {
      while (!deque.push(element)) take(deque.pop());
      if (element % 3 == 0) take(deque.pop());
    }
    while (take(deque.pop())) {
    }
  }
  CHECK(each_is_one(taken));
}

TEST_CASE("a gang runs each worker number and each index once") {
  Gang gang(4, "test", nullptr);
  for (unsigned round = 0; round < 200; ++round) {
    std::vector<std::atomic<int>> workers(1 + round % 4), indexes(round);
    gang.run(workers.size(), [&](unsigned worker) { ++workers[worker]; });
    gang.for_each_index(indexes.size(), [&](unsigned, size_t index) { ++indexes[index]; });
    REQUIRE(each_is_one(workers));
    REQUIRE(each_is_one(indexes));
  }
}

TEST_CASE("workers who steal terminate only when every task is done") {
  const size_t fan_out = GENERATE(1, 2, 5000);
  Gang gang(4, "test", nullptr);
  WorkQueues queues(gang.size());
  for (int phase = 0; phase < 3; ++phase) {
    std::vector<std::atomic<int>> tree(50'000);
    gang.run([&](unsigned worker) {
      queues.enter();
      if (worker == 0) queues.of(worker).push(Task(tree.data()));
      do {
        for (Task task; queues.next(worker, task);) {
          const size_t node = (address_of(task.slot()) - address_of(tree.data())) / sizeof tree[0];
          ++tree[node];
          const size_t limit = std::min((node + 1) * fan_out + 1, tree.size());
          for (size_t child = node * fan_out + 1; child < limit; ++child)
            queues.of(worker).push(Task(&tree[child]));
        }
      } while (!queues.offer_termination());
    });
    REQUIRE(each_is_one(tree));
  }
}

TEST_CASE("the runs of a split array cover each slot once") {
  std::vector<hs_ref> slots(GENERATE(0, 1, 512, 513, 1024, 5000));
  std::vector<std::atomic<int>> covered(slots.size());
  const auto cover = [&](std::span<hs_ref> run) {
    CHECK(run.size() <= Task::kMaxSlots);
    for (hs_ref& slot : run) ++covered[&slot - slots.data()];
  };
  cover(split_into_runs(slots, [&](Task task) { cover(task.run()); }));
  CHECK(each_is_one(covered));
}

}  // namespace heapstress::kit
