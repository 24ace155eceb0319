// The expected text follows, space for space, the logs of JDK 8 and JDK 17.
#include "allocators/parallel/report/reporter.hpp"

#include "tests/unit/allocators/kit/reporter_fixture.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::parallel {
namespace {

using kit::kEnabled, kit::kKiB, kit::kMiB;
using ParallelFixture = kit::ReporterFixture<Reporter>;

ScavengeRecord sample_scavenge() {
  const auto space = [](uint64_t used_kib, uint64_t capacity_kib) {
    return ObjectSpace{0, used_kib * kKiB, capacity_kib * kKiB};
  };
  ScavengeRecord scavenge;
  scavenge.cause = kit::cause::kAllocationFailure;
  scavenge.before = {.old = space(0, 44032), .eden = space(16384, 16384), .from = space(0, 2560)};
  scavenge.after = {.old = space(5240, 44032), .eden = space(0, 16384), .from = space(2533, 2560)};
  return scavenge;
}

TEST_CASE("a scavenge is written in both formats") {
  CHECK_THAT(ParallelFixture({{"PrintGCDetails", kEnabled}}).report(sample_scavenge(), 15'598'700),
             StartsWith("[GC (Allocation Failure) [PSYoungGen: 16384K->2533K(18944K)] "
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

}  // namespace
}  // namespace heapstress::parallel
