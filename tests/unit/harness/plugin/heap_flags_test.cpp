#include "harness/plugin/heap_flags.hpp"

#include "harness/base/units.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

using Flags = std::vector<std::string>;

constexpr hs_option kOptions[] = {{"NewSize", HS_OPTION_SIZE, ""},
                                  {"MaxNewSize", HS_OPTION_SIZE, ""},
                                  {"NewRatio", HS_OPTION_NUMBER, ""},
                                  {"PrintGC", HS_OPTION_SWITCH, ""},
                                  {}};
constexpr hs_plugin kPlugin = {.name = "toy", .options = kOptions};

}  // namespace

TEST_CASE("of two flags for one option, the later wins") {
  const HeapFlags flags(kPlugin, {"-Xmn2m", "-XX:NewSize=1M", "-XX:+PrintGC", "-XX:-PrintGC"});
  CHECK(flags.values()[0].number == kMiB);
  CHECK(flags.values()[1].number == 2 * kMiB);
  CHECK(flags.values()[2].is_set == 0);
  CHECK(flags.values()[3].is_set == 1);
  CHECK(flags.values()[3].number == 0);
}

TEST_CASE("a bad flag is refused with its remedy") {
  CHECK_THROWS_WITH(HeapFlags(kPlugin, {"-XX:NewRation=2"}), ContainsSubstring("'NewRatio'"));
  CHECK_THROWS_WITH(HeapFlags(kPlugin, {"-XX:PrintGC=1"}), ContainsSubstring("-XX:+PrintGC"));
  CHECK_THROWS_WITH(HeapFlags(kPlugin, {"-XX:+NewRatio"}), ContainsSubstring("-XX:NewRatio=N"));
  CHECK_NOTHROW(HeapFlags(kPlugin, {"-XX:+UnlockExperimentalVMOptions"}));
}

TEST_CASE("a workload's preferences yield to the user's flags on the same topic") {
  const Flags preferred = {"-Xmx8m", "-Xmn2m", "-XX:+PrintGC", "-XX:G1HeapWastePercent=0"};
  CHECK(merge_flags(kPlugin, preferred, {}) == Flags{"-Xmx8m", "-Xmn2m", "-XX:+PrintGC"});
  CHECK(merge_flags(kPlugin, preferred, {"-XX:NewRatio=3", "-Xmx1g"}) ==
        Flags{"-XX:+PrintGC", "-XX:NewRatio=3", "-Xmx1g"});
}

TEST_CASE("without -Xmx the heap grows to hold -Xms, -Xmn and some regions") {
  CHECK(max_heap_bytes_for({}, 32 * kMiB) == 32 * kMiB);
  CHECK(max_heap_bytes_for({"-Xms64m"}, 32 * kMiB) == 64 * kMiB);
  CHECK(max_heap_bytes_for({"-Xmn64m"}, 32 * kMiB) == 128 * kMiB);
  CHECK(max_heap_bytes_for({"-XX:G1HeapRegionSize=4m"}, 12 * kMiB) == 48 * kMiB);
  CHECK(max_heap_bytes_for({"-XX:G1HeapRegionSize=4m", "-Xmx16m"}, 12 * kMiB) == 16 * kMiB);
  CHECK_THROWS_WITH(max_heap_bytes_for({"-Xms64m", "-Xmx32m"}, kGiB), ContainsSubstring("above the maximum"));
  CHECK_THROWS_WITH(max_heap_bytes_for({"-Xmx1k"}, kGiB), ContainsSubstring("outside the limits"));
}

}  // namespace heapstress
