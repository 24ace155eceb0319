#include "suites/nightly/guide.hpp"

#include <set>

#include "harness/instrumented/coverage.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("a run is varied only while it alone has reached something") {
  using Sites = std::vector<uint32_t>;
  Guide guide(1);
  CHECK(!guide.vary());
  guide.note({.case_index = 0, .seed = 10}, "build", Sites{1, 2});
  guide.note({.case_index = 1, .seed = 11}, "build", Sites{1, 2, kFirstPairNumber});
  CHECK(guide.edges() == 2);
  CHECK(guide.pairs() == 1);

  std::set<bool> keeps_seed;
  for (int turn = 0; turn < 20; ++turn) {
    const NightRun varied = guide.vary().value_or(NightRun{});
    CHECK(varied.case_index == 1);
    CHECK((varied.seed == 11) == (varied.schedule != 0));
    keeps_seed.insert(varied.seed == 11);
  }
  CHECK(keeps_seed.size() == 2);

  guide.note({.case_index = 2}, "build", Sites{kFirstPairNumber});
  CHECK(!guide.vary());
  guide.note({.case_index = 3}, "another build", Sites{1});
  REQUIRE(guide.best_runs(8).size() == 1);
  CHECK(guide.best_runs(8).front().case_index == 3);
}

}  // namespace heapstress
