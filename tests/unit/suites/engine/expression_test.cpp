#include "suites/engine/expression.hpp"

#include <map>

#include "suites/engine/text.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::suites {
namespace {

std::string example_value(const std::string& name) {
  const std::map<std::string, std::string> values = {
      {"yes", "true"}, {"no", "false"}, {"os.family", "linux"}, {"memory", "2147483648"}, {"raw", "2m"}};
  return values.contains(name) ? values.at(name) : "null";
}

bool requirement_holds(const std::string& source) {
  return Expression::parse_requirement(source).holds(example_value);
}

TEST_CASE("requirements follow jtreg's precedence and its rules for text") {
  for (const char* source : {"yes | no & no",
                             "!no & yes",
                             "!!yes",
                             "2 + 3 * 4 == 14",
                             "(2 + 3) * 4 == 20",
                             "10 - 3 - 2 == 5",
                             "17 % 5 / 2 == 1",
                             "1 < 2 == true",
                             "memory >= 2G & memory <= 2048m & memory > 1k",
                             "010 != 10",
                             R"(os.family == "LINUX")",
                             R"(os.family ~= "li.*")",
                             R"(!(os.family ~= "inu"))",
                             "unset == null",
                             R"(unset == "null")",
                             R"(raw == "2m" & raw != 2m)",
                             R"("a\"b" ~= "a.b")",
                             R"(memory ~= "\\d+")",
                             "yes | unset",
                             "!(no & unset)"}) {
    INFO(source);
    CHECK(requirement_holds(source));
  }
}

TEST_CASE("bad requirements name their fault") {
  const std::pair<const char*, const char*> cases[] = {
      {"yes && yes", "before '& yes'"},
      {"-1 < 0", "expected a name"},
      {"memory > 1.5g", "before '1.5g'"},
      {"memory > 1t", "before '1t'"},
      {"(yes", "')' at the end"},
      {"yes no", "expected an operator"},
      {"\"open", "closing"},
      {"", "at the end"},
      {"unset", "neither true nor false"},
      {"raw > 1m", "'2m' is not a 64-bit"},
      {"1 / 0 == 1", "division by zero"},
      {"8000000000g * 8 > 0", "does not fit"},
      {"99999999999999g > 0", "does not fit"},
      {R"(raw ~= "(")", "bad pattern"},
  };
  for (const auto& [source, message] : cases)
    CHECK_THROWS_WITH(requirement_holds(source), ContainsSubstring(message));
}

TEST_CASE("a false requirement names the clause and its values") {
  const auto explain = [](const char* source) {
    return Expression::parse_requirement(source).explain_false(example_value);
  };
  CHECK(explain("yes & (yes & memory > 4g) & no") == "memory > 4g is false (memory is 2147483648)");
  CHECK(explain("yes & (no | !yes)") == "(no | !yes) is false (no is false, yes is true)");
  CHECK(explain(" no ") == "no is false");
}

TEST_CASE("nesting is limited, and length is not") {
  const auto nested = [](size_t depth) { return std::string(depth, '(') + "yes" + std::string(depth, ')'); };
  CHECK(requirement_holds(nested(kMaxExpressionDepth)));
  CHECK_THROWS_WITH(requirement_holds(nested(1'000'000)), ContainsSubstring("nested more than 100"));
  CHECK_THROWS_WITH(Expression::parse_keywords(std::string(1'000'000, '!')),
                    ContainsSubstring("nested more than 100"));
  std::string alternatives;
  for (int count = 0; count < 20'000; ++count) alternatives += "(no) | ";
  CHECK(requirement_holds(alternatives + "yes"));
}

TEST_CASE("keyword expressions have hyphenated names and no arithmetic") {
  CHECK(Expression::parse_keywords("!gc-stress & (a|9b)").names() ==
        std::set<std::string>{"gc-stress", "a", "9b"});
  CHECK_THROWS_AS(Expression::parse_keywords("a == b"), TagError);
}

}  // namespace
}  // namespace heapstress::suites
