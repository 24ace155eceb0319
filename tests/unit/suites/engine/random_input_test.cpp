// Properties of the parsers, checked by RapidCheck on seeded random input.
#include <rapidcheck.h>

#include "suites/engine/description.hpp"
#include "suites/engine/selection.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::suites {
namespace {

unsigned draw(unsigned bound) { return *rc::gen::resize(100, rc::gen::inRange(0U, bound)); }

template <size_t Count>
std::string draw_from(const char* const (&choices)[Count]) {
  return choices[draw(Count)];
}

struct Formula {
  std::string text;
  bool value;
  int precedence;
};

// Brackets only where precedence needs them, so that the parser has to get it right.
Formula draw_formula(int depth) {
  const auto operand = [&](int least_precedence) {
    Formula inner = draw_formula(depth - 1);
    if (inner.precedence < least_precedence) inner.text = "(" + inner.text + ")";
    return inner;
  };
  const int precedence = depth == 0 ? 4 : static_cast<int>(draw(4)) + 1;
  if (precedence == 4) return draw(2) == 0 ? Formula{"no", false, 4} : Formula{"yes", true, 4};
  const Formula left = operand(precedence);
  if (precedence == 3) return {"!" + left.text, !left.value, 3};
  const Formula right = operand(precedence);
  if (precedence == 2) return {left.text + " & " + right.text, left.value && right.value, 2};
  return {left.text + "|" + right.text, left.value || right.value, 1};
}

std::string outline_of(const std::string& name, const std::string& text) {
  Warnings warnings;
  std::string outline;
  const auto settings = std::make_shared<FolderSettings>(FolderSettings{.root = "/"});
  for (const TestDescription& test :
       parse_descriptions("/" + name, normalize_text(text), settings, warnings)) {
    RC_ASSERT(!test.error.empty() || !test.actions.empty());
    outline += join({test.id, test.summary, test.error, join({test.keywords.begin(), test.keywords.end()})});
    for (const Action& action : test.actions) outline += std::to_string(action.line) + action.text;
  }
  return outline;
}

TEST_CASE("both grammars agree with Boolean algebra") {
  CHECK(rc::check([] {
    const Formula formula = draw_formula(5);
    const auto lookup = [](const std::string& name) { return name == "yes" ? "true" : "false"; };
    RC_ASSERT(Expression::parse_requirement(formula.text).holds(lookup) == formula.value);
    RC_ASSERT(Expression::parse_keywords(formula.text).holds(lookup) == formula.value);
  }));
}

TEST_CASE("the way a file is saved never changes its tests") {
  CHECK(rc::check([] {
    const std::string name = draw_from({"a.cpp", "a.sh", "a.test"});
    std::string clean, messy = draw_from({"", "\xEF\xBB\xBF"});
    const std::string line_end = draw_from({"\r\n", " \t\n", "\r"});
    for (unsigned lines = draw(12); lines > 0; --lines) {
      std::vector<std::string> words = {name == "a.sh" ? "#" : draw_from({"/*", "*", "*/", ""})};
      for (unsigned count = draw(4); count > 0; --count) {
        words.push_back(draw_from({"@test", "@test", "id=a", "@run", "shell/fail", "@key", "é", "@summary",
                                   "@requires", "true", "&", "@bogus"}));
      }
      clean += join(words) + "\n";
      messy += join(words, draw_from({"\t", "  "})) + (lines > 1 ? line_end : "");
    }
    RC_ASSERT(outline_of(name, messy) == outline_of(name, clean));
  }));
}

TEST_CASE("every id is in exactly one shard") {
  CHECK(rc::check([](const std::string& id) {
    const uint32_t count = draw(20) + 1;
    int holders = 0;
    for (uint32_t index = 1; index <= count; ++index) holders += is_in_shard(id, {index, count}) ? 1 : 0;
    RC_ASSERT(holders == 1);
  }));
}

}  // namespace
}  // namespace heapstress::suites
