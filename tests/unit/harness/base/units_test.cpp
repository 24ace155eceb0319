#include "harness/base/units.hpp"

#include "harness/base/errors.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("sizes take HotSpot's suffixes in either case") {
  CHECK(parse_size_bytes("512", "-Xmx") == 512);
  CHECK(parse_size_bytes("32M", "-Xmx") == 32 * kMiB);
  CHECK(parse_size_bytes("4g", "-Xmx") == 4 * kGiB);
  for (const char* bad : {"", "1Q", "-1m", "1.5g", "m", "1mb", "99999999999t"}) {
    CHECK_THROWS_AS(parse_size_bytes(bad, "-Xmx"), UsageError);
  }
}

TEST_CASE("durations have units and bounds") {
  CHECK(parse_duration_seconds("250ms", "--time") == 0.25);
  CHECK(parse_duration_seconds("10", "--time") == 10);
  CHECK(parse_duration_seconds("1.5h", "--time") == 5400);
  for (const char* bad : {"", "-1s", "nan", "inf", "3x", "400d"}) {
    CHECK_THROWS_AS(parse_duration_seconds(bad, "--time"), UsageError);
  }
}

}  // namespace heapstress
