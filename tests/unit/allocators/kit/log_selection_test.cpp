#include "allocators/kit/report/log_selection.hpp"

#include "harness/base/random.hpp"
#include "tests/unit/allocators/kit/fakes.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::kit {
namespace {

std::string tag_sets_shown(std::string_view flags, LogLevel level = LogLevel::kInfo) {
  LogSelection selection;
  selection.apply(flags);
  std::string names;
  for (size_t index = 0; index < static_cast<size_t>(LogTags::kCount); ++index) {
    const auto tags = static_cast<LogTags>(index);
    if (selection.shows(tags, level)) names.append("[").append(name_of(tags)).append("]");
  }
  return names;
}

TEST_CASE("a selector matches exactly its tags, or with a star all sets that include them") {
  CHECK(tag_sets_shown("gc") == "[gc]");
  CHECK(tag_sets_shown("Phases+GC") == "[gc,phases]");
  CHECK(tag_sets_shown("gc+phases*") == "[gc,phases][gc,phases,start][gc,phases,task]");
  CHECK(tag_sets_shown("gc*,gc+mmu=debug", LogLevel::kDebug) == "[gc,mmu]");
}

TEST_CASE("later selectors and flags win") {
  CHECK(tag_sets_shown("gc+phases*,start*=off,safepoint=off") == "[gc,phases][gc,phases,task]");
  CHECK(tag_sets_shown("gc* disable gc+heap:file=gc.log") == "[gc,heap]");
}

TEST_CASE("an -Xlog flag that cannot be honoured is refused with its cause") {
  CHECK_THROWS_WITH(tag_sets_shown("gc gc+hep"),
                    ContainsSubstring("-Xlog:gc+hep: nothing is logged") && ContainsSubstring("gc+heap"));
  CHECK_THROWS_WITH(tag_sets_shown("gc=loud"), ContainsSubstring("'loud' is not one of"));
  CHECK_THROWS_WITH(tag_sets_shown("gc:other.log"), ContainsSubstring("always goes to gc.log"));
  CHECK_THROWS_WITH(tag_sets_shown("gc::hostname"), ContainsSubstring("decorator 'hostname'"));
  CHECK_THROWS_WITH(tag_sets_shown("gc:::filecount=2"), ContainsSubstring("output options"));
}

TEST_CASE("any -Xlog text is accepted, or refused in one line") {
  constexpr std::array kPieces{"gc", "gc", "phases", "all", "trace", "off", "none",
                               "*",  "+",  "=",      ",",   ":",     " "};
  Random random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string flags;
    for (uint32_t count = random.below(6); count > 0; --count) flags += kPieces[random.below(kPieces.size())];
    try {
      tag_sets_shown(flags);
    } catch (const OptionError& error) {
      const std::string message = error.what();
      REQUIRE((message.starts_with("-Xlog:") && message.find('\n') == std::string::npos));
      ++refused;
    }
  }
  CHECK((refused > 100 && refused < 1900));
}

}  // namespace
}  // namespace heapstress::kit
