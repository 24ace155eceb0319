#include "allocators/kit/runtime/options.hpp"

#include "tests/unit/allocators/kit/fakes.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::kit {
namespace {

constexpr hs_option kSampleOptions[] = {
    {"Size", HS_OPTION_SIZE, ""}, {"Count", HS_OPTION_NUMBER, ""}, {"Switch", HS_OPTION_SWITCH, ""}};

TEST_CASE("a flag's value is checked against its limits, and a default is not") {
  const FakeFlags flags({kSampleOptions}, {{"Size", 3 * kMiB}, {"Count", 2048}});
  const Options options = flags.options();
  CHECK(options.number("Size", 0, 3 * kMiB, 3 * kMiB) == 3 * kMiB);
  CHECK(options.number("Switch", 7, 0, 1) == 7);
  CHECK_THROWS_WITH(options.number("Size", 0, 0, 1536 * kKiB), "-XX:Size=3m is too large: the most is 1536k");
  CHECK_THROWS_WITH(options.number("Count", 0, 4096), "-XX:Count=2048 is too small: the least is 4096");
  CHECK_THROWS_AS(options.is_set("Undeclared"), std::logic_error);
}

TEST_CASE("a size is spelled in the largest unit that is exact") {
  CHECK(flag_size(0) == "0");
  CHECK(flag_size(kMiB + 1) == "1048577");
  CHECK(flag_size(2 * kMiB * kMiB) == "2048g");
}

TEST_CASE("no exception leaves create_heap, and only a bad flag is the user's fault") {
  char error[8] = {};
  CHECK(guard_creation(error, sizeof error, [] {}) == HS_OK);
  CHECK(guard_creation(error, sizeof error, [] { throw std::runtime_error("no room"); }) == HS_FAILED);
  CHECK(guard_creation(error, sizeof error, [] { throw OptionError("too long to fit"); }) == HS_BAD_OPTION);
  CHECK(std::string(error) == "too lon");
}

}  // namespace
}  // namespace heapstress::kit
