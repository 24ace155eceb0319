#include "reports/html/timeline.hpp"

#include <algorithm>

#include "tests/unit/catch.hpp"

namespace heapstress::html {
namespace {

void add_collection(TimelineBuilder& builder, uint64_t gc_id, const char* collector, uint64_t pause_ns) {
  builder.add(
      {.type = "jdk.GarbageCollection",
       .start_ns = gc_id * 1'000'000,
       .duration_ns = pause_ns,
       .fields = {{"gcId", gc_id}, {"name", collector}, {"cause", "a cause"}, {"sumOfPauses", pause_ns}}});
}

TEST_CASE("the longest pause and a rare kind of pause survive among thousands") {
  TimelineBuilder builder;
  for (uint64_t gc_id = 0; gc_id < 5'000; ++gc_id) {
    add_collection(builder, gc_id, gc_id == 777 ? "G1Full" : "G1New",
                   gc_id == 3'001 ? 900'000 : 1'000 + gc_id % 13);
  }
  builder.add({.type = "jdk.G1GarbageCollection", .fields = {{"gcId", uint64_t{42}}, {"type", "Mixed"}}});
  const Timeline timeline = builder.finish();
  CHECK(timeline.statistics.count == 5'000);
  CHECK(timeline.pauses.size() < 3 * kTimeSlices);
  const auto mark_of = [&](uint64_t gc_id) {
    const auto mark = std::ranges::find(timeline.pauses, gc_id, &PauseMark::gc_id);
    REQUIRE(mark != timeline.pauses.end());
    return *mark;
  };
  CHECK(mark_of(3'001).point == Point{3.001, 0.9});
  CHECK(mark_of(777).kind == PauseKind::kFull);
  CHECK(mark_of(42).kind == PauseKind::kMixed);
}

TEST_CASE("a worker's phases are summed, and the parts of the root scan are not counted twice") {
  TimelineBuilder builder;
  for (const char* phase : {"ExtRootScan", "ThreadRoots", "CodeRoots", "ObjCopy", "ObjCopy"}) {
    builder.add({.type = "jdk.GCPhaseParallel",
                 .duration_ns = 2'000'000,
                 .fields = {{"gcWorkerId", uint64_t{3}}, {"name", phase}}});
  }
  CHECK(builder.finish().worker_phases.at(3) ==
        PhaseTotals{{"CodeRoots", 2}, {"ExtRootScan", 2}, {"ObjCopy", 4}});
}

TEST_CASE("the region map shows each tenure, however short") {
  using enum RegionType;
  constexpr uint64_t kColumnNs = 100;
  const RegionMap map = region_map_of({{10 * kColumnNs, 0, kOld, kFree},
                                       {20 * kColumnNs, 2, kFree, kEden},
                                       {20 * kColumnNs + 1, 2, kEden, kFree}},
                                      0, kRegionMapColumns * kColumnNs);
  const std::string unused(kRegionMapColumns, '.');
  CHECK(map.rows == std::vector{std::string(unused).replace(0, 10, 10, 'l'), unused,
                                std::string(unused).replace(20, 1, "a")});

  const RegionMap large = region_map_of({{0, 8'191, kFree, kOld}}, 0, 1'000);
  CHECK(large.rows.size() <= kMostRegionMapRows);
  CHECK(large.rows.size() * large.regions_per_row >= 8'192);
}

}  // namespace
}  // namespace heapstress::html
