// The expected text follows, space for space, the logs of JDK 8 and JDK 17.
#include <catch2/catch.hpp>

#include "allocators/kit/report/g1_reporter.hpp"
#include "allocators/kit/report/parallel_reporter.hpp"
#include "tests/unit/allocators/kit/fakes.hpp"

namespace heapstress::kit {
namespace {

using Catch::Contains;

constexpr hs_option kPauseGoalOption[] = {{"MaxGCPauseMillis", HS_OPTION_NUMBER, ""}};
constexpr Configuration kConfiguration{
    .parallel_threads = 2, .pause_target_ms = 75, .pause_interval_ms = 150, .region_bytes = kMiB};

template <class AnyReporter>
struct ReporterFixture : RuntimeHooks {
  explicit ReporterFixture(std::initializer_list<Flag> given)
      : flags({Runtime::options(), Reporter::options(), kPauseGoalOption}, given) {}

  void collect_for_metadata(hs_thread*, MetadataNeed, uint64_t) override {}

  // Returns what it added to the log.
  template <class Record>
  std::string report(Record record, uint64_t duration_ns) {
    host.log.clear();
    reporter.begin(record);
    host.clock_ns += duration_ns;
    reporter.end(record);
    return host.log;
  }

  FakeHost host;
  FakeFlags flags;
  Runtime runtime{host.abi, flags.options(), *this};
  AnyReporter reporter{host.abi, flags.options(), runtime, kConfiguration};
};
using G1Fixture = ReporterFixture<G1Reporter>;
using ParallelFixture = ReporterFixture<ParallelReporter>;

G1Pause sample_pause(bool is_exhausted = false) {
  G1Pause pause;
  pause.cause = cause::kG1Evacuation;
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

Scavenge sample_scavenge() {
  const auto space = [](uint64_t used_kib, uint64_t capacity_kib) {
    return ObjectSpace{0, used_kib * kKiB, capacity_kib * kKiB};
  };
  Scavenge scavenge;
  scavenge.cause = cause::kAllocationFailure;
  scavenge.before = {.old = space(0, 44032), .eden = space(16384, 16384), .from = space(0, 2560)};
  scavenge.after = {.old = space(5240, 44032), .eden = space(0, 16384), .from = space(2533, 2560)};
  return scavenge;
}

TEST_CASE("-XX:+PrintGC writes one line for a pause") {
  G1Fixture fixture({{"PrintGC", kEnabled}});
  CHECK(fixture.report(sample_pause(), 4'889'800) ==
        "[GC pause (G1 Evacuation Pause) (young) 6144K->448K(10240K), 0.0048898 secs]\n");
  CHECK_THAT(fixture.report(sample_pause(true), 1), Contains("(young)-- 6144K"));

  G1Full full;
  full.cause = cause::kSystemGc;
  full.before.used_bytes = 64 * kMiB;
  full.after.space.committed_bytes = 150 * kMiB;
  CHECK(fixture.report(full, 25'308'500) == "[Full GC (System.gc())  65536K->0B(150M), 0.0253085 secs]\n");
}

TEST_CASE("-XX:+PrintGCDetails sums the workers up, and finest lists them") {
  const std::string finer = G1Fixture({{"PrintGCDetails", kEnabled}}).report(sample_pause(true), 4'889'800);
  CHECK_THAT(finer, Catch::StartsWith(
                        "[GC pause (G1 Evacuation Pause) (young) (to-space exhausted), 0.0048898 secs]\n"));
  CHECK_THAT(
      finer,
      Contains("\n      [Ext Root Scanning (ms): Min: 0.0, Avg: 1.0, Max: 1.9, Diff: 1.9, Sum: 1.9]\n"));
  CHECK_THAT(finer, Contains("\n   [Eden: 6144.0K(6144.0K)->0.0B(5120.0K) Survivors: 0.0B->1024.0K Heap: "
                             "6144.0K(10240.0K)->448.1K(10240.0K)]\n [Times: user="));
  CHECK_THAT(finer, Catch::EndsWith(", real=0.00 secs] \n"));
  CHECK_THAT(finer, Contains("[Evacuation Failure:") && !Contains("Remove Self Forwards"));

  const std::string finest = G1Fixture({{"G1LogLevel", "Finest"}}).report(sample_pause(), 1);
  CHECK_THAT(finest, Contains("\n         [Redirtied Cards:  294  0\n          Min: 0, Avg: 147.0, Max: 294, "
                              "Diff: 294, Sum: 294]\n"));
  CHECK_THAT(finest, !Contains("Evacuation Failure") && !Contains("String Dedup"));
}

TEST_CASE("the unified log widens its columns, and shows the MMU window that the event does") {
  G1Fixture fixture({{"Xlog", "gc,gc+mmu=debug"}});
  CHECK(fixture.host.log == "[0.000s][info][gc] Using G1\n");
  CHECK(fixture.report(sample_pause(), 3'461'000) ==
        "[0.003s][debug][gc,mmu] GC(0) MMU: 3.5ms (75.0ms/150.0ms)\n"
        "[0.003s][info ][gc    ] GC(0) Pause Young (Normal) (G1 Evacuation Pause) 6M->0M(10M) 3.461ms\n");
  CHECK_THAT(fixture.report(sample_pause(true), 80'000'000),
             Contains("GC(1) MMU target violated: 83.5ms (75.0ms/150.0ms)\n") &&
                 Contains("GC(1) To-space exhausted\n"));
  CHECK(fixture.host.events_of("jdk.G1MMU").at(1).numbers ==
        std::map<std::string, uint64_t>{
            {"gcId", 1}, {"gcTime", 83'461'000}, {"pauseTarget", 75'000'000}, {"timeSlice", 150'000'000}});
}

TEST_CASE("a worker row of the unified log has JDK 17's columns") {
  CHECK_THAT(G1Fixture({{"Xlog", "gc+phases=debug::none"}}).report(sample_pause(), 1),
             Contains("\nGC(0)     Ext Root Scanning (ms):        Min:  0.0, Avg:  1.0, Max:  1.9, Diff:  "
                      "1.9, Sum:  1.9, Workers: 2\n"));
}

TEST_CASE("a scavenge is written in both formats") {
  CHECK_THAT(ParallelFixture({{"PrintGCDetails", kEnabled}}).report(sample_scavenge(), 15'598'700),
             Catch::StartsWith("[GC (Allocation Failure) [PSYoungGen: 16384K->2533K(18944K)] "
                               "16384K->7773K(62976K), 0.0155987 secs] [Times: user="));
  CHECK(ParallelFixture({{"Xlog", "gc,gc+heap::none"}}).report(sample_scavenge(), 15'498'000) ==
        "GC(0) PSYoungGen: 16384K(18944K)->2533K(18944K) Eden: 16384K(16384K)->0K(16384K) From: "
        "0K(2560K)->2533K(2560K)\n"
        "GC(0) ParOldGen: 0K(44032K)->5240K(44032K)\n"
        "GC(0) Pause Young (Allocation Failure) 16M->7M(61M) 15.498ms\n");
}

TEST_CASE("a full code heap is warned of in HotSpot's words") {
  ParallelFixture fixture({{"Xlog", "gc=off::level"}});
  hs_blob blob{};
  CHECK(fixture.runtime.code_cache.allocate(HS_BLOB_NON_PROFILED, 200 * kMiB, 0, blob) == HS_OUT_OF_MEMORY);
  CHECK(fixture.host.log ==
        "[warning] CodeHeap 'non-profiled nmethods' is full. Compiler has been disabled.\n"
        "[warning] Try increasing the code heap size using -XX:NonProfiledCodeHeapSize=\n");
}

TEST_CASE("a recording shows a pause target only if one was chosen") {
  const auto recorded_target = [](std::initializer_list<Flag> flags) {
    return G1Fixture(flags).host.events_of("jdk.GCConfiguration").at(0).numbers.at("pauseTarget");
  };
  CHECK(recorded_target({{"MaxGCPauseMillis", 75}}) == 75'000'000);
  CHECK(static_cast<int64_t>(recorded_target({})) == INT64_MIN);
}

}  // namespace
}  // namespace heapstress::kit
