// The expected text follows, space for space, the logs of JDK 8 and JDK 17.
#include "allocators/g1/report/reporter.hpp"

#include "harness/base/random.hpp"
#include "tests/unit/allocators/kit/reporter_fixture.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::g1 {
namespace {

using kit::Flag, kit::kEnabled, kit::kKiB, kit::kMiB;
using G1Fixture = kit::ReporterFixture<Reporter>;

PauseRecord sample_pause(bool is_exhausted = false) {
  PauseRecord pause;
  pause.cause = cause::kEvacuation;
  pause.before = {
      .space = {0, 10 * kMiB}, .used_bytes = 6 * kMiB, .eden_used_bytes = 6 * kMiB, .eden_regions = 6};
  pause.after = {.space = {0, 10 * kMiB},
                 .used_bytes = 448 * kKiB + 100,
                 .survivor_used_bytes = kMiB,
                 .eden_target_regions = 5};
  pause.times.reset(2);
  pause.times.workers[0][WorkerPhase::kExtRootScan].add(1, 1'920'000);
  pause.times.workers[0][WorkerCount::kRedirtiedCards] = 294;
  if (is_exhausted) pause.failures.add(64);
  return pause;
}

TEST_CASE("-XX:+PrintGC writes one line for a pause") {
  G1Fixture fixture({{"PrintGC", kEnabled}});
  CHECK(fixture.report(sample_pause(), 4'889'800) ==
        "[GC pause (G1 Evacuation Pause) (young) 6144K->448K(10240K), 0.0048898 secs]\n");
  CHECK_THAT(fixture.report(sample_pause(true), 1), ContainsSubstring("(young)-- 6144K"));

  FullRecord full;
  full.cause = kit::cause::kSystemGc;
  full.before.used_bytes = 64 * kMiB;
  full.after.space.committed_bytes = 150 * kMiB;
  CHECK(fixture.report(full, 25'308'500) == "[Full GC (System.gc())  65536K->0B(150M), 0.0253085 secs]\n");
}

TEST_CASE("-XX:+PrintGCDetails sums the workers up, and finest lists them") {
  const std::string finer = G1Fixture({{"PrintGCDetails", kEnabled}}).report(sample_pause(true), 4'889'800);
  CHECK_THAT(finer,
             StartsWith("[GC pause (G1 Evacuation Pause) (young) (to-space exhausted), 0.0048898 secs]\n"));
  CHECK_THAT(finer,
             ContainsSubstring(
                 "\n      [Ext Root Scanning (ms): Min: 0.0, Avg: 1.0, Max: 1.9, Diff: 1.9, Sum: 1.9]\n"));
  CHECK_THAT(finer,
             ContainsSubstring("\n   [Eden: 6144.0K(6144.0K)->0.0B(5120.0K) Survivors: 0.0B->1024.0K Heap: "
                               "6144.0K(10240.0K)->448.1K(10240.0K)]\n [Times: user="));
  CHECK_THAT(finer, EndsWith(", real=0.00 secs] \n"));
  CHECK_THAT(finer, ContainsSubstring("[Evacuation Failure:") && !ContainsSubstring("Remove Self Forwards"));

  const std::string finest = G1Fixture({{"G1LogLevel", "Finest"}}).report(sample_pause(), 1);
  CHECK_THAT(finest, ContainsSubstring(
                         "\n         [Redirtied Cards:  294  0\n          Min: 0, Avg: 147.0, Max: 294, "
                         "Diff: 294, Sum: 294]\n"));
  CHECK_THAT(finest, !ContainsSubstring("Evacuation Failure") && !ContainsSubstring("String Dedup"));
}

TEST_CASE("the unified log widens its columns, and shows the MMU window that the event does") {
  G1Fixture fixture({{"Xlog", "gc,gc+mmu=debug"}});
  CHECK(fixture.host.log == "[0.000s][info][gc] Using G1\n");
  CHECK(fixture.report(sample_pause(), 3'461'000) ==
        "[0.003s][debug][gc,mmu] GC(0) MMU: 3.5ms (75.0ms/150.0ms)\n"
        "[0.003s][info ][gc    ] GC(0) Pause Young (Normal) (G1 Evacuation Pause) 6M->0M(10M) 3.461ms\n");
  CHECK_THAT(fixture.report(sample_pause(true), 80'000'000),
             ContainsSubstring("GC(1) MMU target violated: 83.5ms (75.0ms/150.0ms)\n") &&
                 ContainsSubstring("GC(1) To-space exhausted\n"));
  CHECK(fixture.host.events_of("jdk.G1MMU").at(1).numbers ==
        std::map<std::string, uint64_t>{
            {"gcId", 1}, {"gcTime", 83'461'000}, {"pauseTarget", 75'000'000}, {"timeSlice", 150'000'000}});
}

TEST_CASE("a worker row of the unified log has JDK 17's columns") {
  CHECK_THAT(
      G1Fixture({{"Xlog", "gc+phases=debug::none"}}).report(sample_pause(), 1),
      ContainsSubstring("\nGC(0)     Ext Root Scanning (ms):        Min:  0.0, Avg:  1.0, Max:  1.9, Diff:  "
                        "1.9, Sum:  1.9, Workers: 2\n"));
}

TEST_CASE("a recording shows a pause target only if one was chosen") {
  const auto recorded_target = [](std::initializer_list<Flag> flags) {
    return G1Fixture(flags).host.events_of("jdk.GCConfiguration").at(0).numbers.at("pauseTarget");
  };
  CHECK(recorded_target({{"MaxGCPauseMillis", 75}}) == 75'000'000);
  CHECK(static_cast<int64_t>(recorded_target({})) == INT64_MIN);
}

TEST_CASE("a pause across the window's edge counts in part") {
  MmuTracker tracker(150);
  CHECK(tracker.add_pause(0, 20) == 20);
  CHECK(tracker.add_pause(150, 160) == 20);
  CHECK(tracker.add_pause(200, 500) == 150);
}

TEST_CASE("the window agrees with counting tick by tick") {
  constexpr uint32_t kWindow = 150;
  Random random(GENERATE(range(1, 6)));
  MmuTracker tracker(kWindow);
  std::vector<char> is_paused(kWindow, 0);
  for (int step = 0; step < 300; ++step) {
    is_paused.resize(is_paused.size() + random.skewed(2 * kWindow), 0);
    const uint64_t now = is_paused.size();
    is_paused.resize(now + random.skewed(2 * kWindow), 1);
    const uint64_t paused = std::count(is_paused.end() - kWindow, is_paused.end(), 1);
    REQUIRE(tracker.add_pause(now, is_paused.size()) == paused);
  }
}

}  // namespace
}  // namespace heapstress::g1
