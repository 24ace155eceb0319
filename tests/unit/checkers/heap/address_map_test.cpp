#include "checkers/heap/address_map.hpp"

#include "harness/base/random.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

// Just below a boundary between zones, so that ranges cross pages and zones.
constexpr uintptr_t kBase = (uintptr_t{1} << 40) - 300'000;

}  // namespace

TEST_CASE("a claim is refused exactly when it meets an earlier one") {
  Random random(7);
  AddressMap map;
  uint32_t refusals = 0;
  for (uint32_t round = 0; round < 200; ++round) {
    std::vector<bool> is_claimed(80'000);
    for (bool was_free = true; was_free;) {
      const uint32_t words = 1 + random.skewed(2000);
      const uint32_t first = random.below(is_claimed.size() - words);
      const auto range = is_claimed.begin() + first;
      was_free = std::count(range, range + words, true) == 0;
      REQUIRE(map.claim(kBase + 8 * first, 8 * words) == was_free);
      std::fill_n(range, words, true);
      refusals += was_free ? 0 : 1;
    }
    map.clear();
  }
  CHECK(refusals == 200);
}

TEST_CASE("merging two maps finds the first word that both have") {
  AddressMap first;
  AddressMap second;
  REQUIRE(first.claim(kBase, 64));
  REQUIRE(second.claim(kBase + 64, 400'000));
  CHECK(first.take_over(second) == 0);
  CHECK_FALSE(first.claim(kBase + 400'000, 8));

  REQUIRE(second.claim(kBase + 56, 16));
  CHECK(first.take_over(second) == kBase + 56);
}

}  // namespace heapstress
