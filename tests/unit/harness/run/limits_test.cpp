// The judgements that follow from numbers alone.

#include <set>

#include "harness/base/units.hpp"
#include "harness/plugin/heap.hpp"
#include "harness/run/execution.hpp"
#include "harness/run/limits.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

// The number of the look that raises the alarm, or zero.
uint32_t first_alarm(const std::function<ThrashingDetector::Look(uint64_t look)>& counts_at) {
  ThrashingDetector detector;
  for (uint32_t look = 1; look <= 1000; ++look) {
    if (detector.look(counts_at(look))) return look;
  }
  return 0;
}

}  // namespace

TEST_CASE("collections without steps are thrashing") {
  using Look = ThrashingDetector::Look;
  CHECK(first_alarm([](uint64_t look) { return Look{0, 500 * look, true}; }) == 15);
  CHECK(first_alarm([](uint64_t look) { return Look{look, 5000 * look, true}; }) == 15);
  CHECK(first_alarm([](uint64_t look) { return Look{0, look / 2, true}; }) == 60);
  CHECK(first_alarm([](uint64_t look) {
          return Look{1000 * std::min<uint64_t>(look, 100), 500 * look, true};
        }) == 115);
}

TEST_CASE("slow, forced and idle collecting are not thrashing") {
  using Look = ThrashingDetector::Look;
  CHECK(first_alarm([](uint64_t look) { return Look{100 * look, 100 * look, true}; }) == 0);
  // One long collection, whose many workers each asked for the roots.
  CHECK(first_alarm([](uint64_t look) { return Look{0, 64 * std::min<uint64_t>(look, 4), true}; }) == 0);
  // A starved process, in which a step takes 50 looks and a few collections.
  CHECK(first_alarm([](uint64_t look) { return Look{look / 50, look / 10, true}; }) == 0);
  // Periodic collections while the workload sleeps.
  CHECK(first_alarm([](uint64_t look) { return Look{0, 10 * look, false}; }) == 0);
}

TEST_CASE("the footprint counts swapped and shared memory, and no file") {
  const ProcessMemory memory = ProcessMemory::parse(
      "Name:\tworker\nVmRSS:\t 9000 kB\nRssAnon:\t 1000 kB\nRssFile:\t 7800 kB\nRssShmem:\t 200 kB\n"
      "VmSwap:\t 30 kB\nThreads:\t7\n");
  CHECK(memory.bytes == 1230 * kKiB);
  CHECK(memory.threads == 7);
  CHECK(ProcessMemory::read().bytes > 0);
}

TEST_CASE("the limit of the footprint follows from the heap that was asked for") {
  const FootprintLimit limit{.heap_bytes = 16 * kMiB};
  CHECK_FALSE(limit.judge(104 * kMiB, 4, 0));
  CHECK(limit.judge(104 * kMiB + 1, 4, 0).value().kind == "footprint");
  CHECK_FALSE(FootprintLimit{16 * kMiB, true}.judge(400 * kMiB, 4, 0));
}

TEST_CASE("a heap may be rounded, and no more") {
  const auto judge = [](uint64_t heap_mib, uint64_t live_mib, uint64_t region_mib) {
    return judge_heap_info({.max_heap_bytes = heap_mib * kMiB,
                            .max_live_bytes = live_mib * kMiB,
                            .region_bytes = region_mib * kMiB},
                           64 * kMiB);
  };
  CHECK(judge(72, 4, 0).broken_rule.empty());
  CHECK(judge(72, 4, 0).too_little_room.empty());
  CHECK(judge(96, 32, 32).broken_rule.empty());
  CHECK_THAT(judge(73, 20, 0).broken_rule, ContainsSubstring("max_heap_bytes"));
  CHECK_THAT(judge(8, 20, 0).broken_rule, ContainsSubstring("max_live_bytes"));
  CHECK_THAT(judge(64, 3, 0).too_little_room, ContainsSubstring("max_live_bytes"));
}

TEST_CASE("a guest's index is no other running thread's") {
  const bool may_reuse = GENERATE(true, false);
  GuestIndexes indexes(3, true, may_reuse);
  std::multiset<uint32_t> taken;
  for (uint32_t visit = 0; visit < 300; ++visit) {
    if (const auto index = indexes.take(visit % 3)) taken.insert(*index);
  }
  CHECK(*taken.begin() == 3);
  CHECK(*taken.rbegin() == indexes.all_threads() - 1);
  CHECK(taken.count(4) == (may_reuse ? 100 : 1));
  CHECK(GuestIndexes(3, false, may_reuse).all_threads() == 3);
}

}  // namespace heapstress
