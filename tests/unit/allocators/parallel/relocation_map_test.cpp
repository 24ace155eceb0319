#include "allocators/parallel/relocation_map.hpp"

#include "harness/base/random.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::parallel {
namespace {

TEST_CASE("live words slide together in order, also in a map that was used before") {
  constexpr Range kHeap{1 << 20, 2 << 20};
  Random random(1);
  RelocationMap map(kHeap);
  for (int compaction = 0; compaction < 5; ++compaction) {
    std::vector<Range> stretches;
    for (Address at = kHeap.start; stretches.size() < 200; at = stretches.back().end) {
      at += kit::kWordBytes * random.skewed(200);
      map.add_live(stretches.emplace_back(Range{at, at + kit::kWordBytes * (1 + random.skewed(300))}));
    }
    const Range used{kHeap.start, stretches.back().end};
    const Address end = map.assign(used, kHeap.start);

    Address expected = kHeap.start;
    for (const Range& live : stretches) {
      REQUIRE(map.destination_of(live.start) == expected);
      expected += live.bytes();
      REQUIRE(map.destination_of(live.end - kit::kWordBytes) == expected - kit::kWordBytes);
    }
    CHECK(end == expected);
    map.clear(used);
  }
}

}  // namespace
}  // namespace heapstress::parallel
