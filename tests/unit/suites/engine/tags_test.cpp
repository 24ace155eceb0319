#include "suites/engine/description.hpp"

#include "tests/unit/catch.hpp"

namespace heapstress::suites {
namespace {

using Words = std::vector<std::string>;

struct ParsedFile {
  ParsedFile(const std::string& name, const std::string& text)
      : tests(parse_descriptions("/suite/" + name, normalize_text(text),
                                 std::make_shared<FolderSettings>(FolderSettings{
                                     .root = "/suite", .checks_keys = true, .keys = {"gc", "a_b"}}),
                                 warnings)) {}

  Words ids() const {
    Words all;
    for (const TestDescription& test : tests) all.push_back(test.id);
    return all;
  }

  Warnings warnings;
  std::vector<TestDescription> tests;
};

TEST_CASE("a header from OpenJDK parses as it is") {
  const ParsedFile file("gc/TestThing.java", R"(/* Copyright a@b.c */
package gc;
/**
 * Prose first.
 * @test TestThing
 * @bug 8012345 JDK-8054321
 * @key gc a-b
 * @summary Uses {@code it}
 *          twice.
 * @requires vm.gc.G1 & os.maxMemory > 2G
 * @requires vm.opt.DisableExplicitGC != true
 * @library /test/lib /
 * @modules java.base/jdk.internal.misc
 * @build jdk.test.whitebox.WhiteBox
 * @compile/fail -g Other.java
 * @run driver jdk.test.lib.helpers.ClassFileInstaller jdk.test.whitebox.WhiteBox
 * @run main/othervm/timeout=300 -Xbootclasspath/a:. -Xlog:gc*
 *      gc.TestThing "a b" -t 4
 */)");
  REQUIRE(file.ids() == Words{"gc/TestThing.java"});
  const TestDescription& test = file.tests.front();
  CHECK(test.error.empty());
  CHECK(test.summary == "Uses {@code it} twice.");
  CHECK(test.keywords ==
        std::set<std::string>{"a-b", "bug8012345", "bugJDK-8054321", "driver", "gc", "othervm"});
  CHECK(test.requirements.size() == 2);
  REQUIRE(test.actions.size() == 4);
  CHECK(test.actions[1].expects_failure);
  CHECK(test.actions[3].line == 17);
  CHECK(test.actions[3].timeout_seconds == 300);
  CHECK(test.actions[3].flags == Words{"-Xbootclasspath/a:.", "-Xlog:gc*"});
  CHECK(test.actions[3].words == Words{"gc.TestThing", "\"a", "b\"", "-t", "4"});
}

TEST_CASE("only files with several descriptions have ids") {
  CHECK(ParsedFile("a.cpp", "/* @test id=x */").ids() == Words{"a.cpp"});
  const ParsedFile file("a.cpp",
                        "/* @test id=x */ /* prose */ /* @test */ /* @test id=x */ /* @test y id=z */");
  CHECK(file.ids() == Words{"a.cpp#x", "a.cpp#id1", "a.cpp#x__1", "a.cpp#id3"});
  CHECK(file.warnings.size() == 1);
}

TEST_CASE("literals hold no tests, and lookalikes are reported") {
  const ParsedFile file("a.cpp", R"source(
    auto text = "\" /* @test */"; auto raw = R"x( )" /* @test */ )x"; char quote = '"';
    // @test
    /* @summary first
     * @test */
    int thousand = 1'000; /* @test */)source");
  REQUIRE(file.tests.size() == 1);
  CHECK(file.tests.front().line == 6);
  CHECK(file.tests.front().actions.front().words == Words{"a"});
  CHECK(file.warnings.size() == 2);
}

TEST_CASE("a .test file takes bare tags, or either kind of comment") {
  for (const char* text : {"# why\n@test id=a\n\n@run stress x\n# not an argument\n@test\n@run stress y",
                           "# @test id=a\n# @run stress x\n\n# @test\n# @run stress y\n",
                           "/* @test id=a\n @run stress x */\n/*\n * @test\n * @run stress y\n */"}) {
    const ParsedFile file("v.test", text);
    REQUIRE(file.ids() == Words{"v.test#a", "v.test#id1"});
    CHECK(file.tests.front().actions.front().words == Words{"x"});
  }
  CHECK_THAT(ParsedFile("v.test", "@run stress x").tests.at(0).error, ContainsSubstring("must be @test"));
}

TEST_CASE("a broken header names file, line and cause, and spares its neighbour") {
  const std::pair<std::string, std::string> cases[] = {
      {"@requries x", "unknown tag @requries; did you mean 'requires'?"},
      {"@key gcc", "did you mean 'gc'?"},
      {"@key gc, a-b", "not commas"},
      {"@bug 12", "not seven digits"},
      {"@requires vm.gc.G2", "unknown name 'vm.gc.G2'"},
      {"@requires", "needs a value"},
      {"@run", "needs an action"},
      {"@run mian A", "did you mean 'main'?"},
      {"@run main/othervm -Xmx8m", "needs the name"},
      {"@run main -Xmx8m A", "need main/othervm"},
      {"@run main/timeout=-1 A", "whole seconds"},
      {"@run shell/othervm a.sh", "no option '/othervm'"},
      {"@run main A @library /lib", "before the first action"},
      {"@build A", "no action follows"},
  };
  for (const auto& [tag, cause] : cases) {
    const ParsedFile file("a.cpp", "/* @test\n * " + tag + "\n */ /* @test */");
    CHECK_THAT(file.tests.at(0).error, StartsWith("/suite/a.cpp:2: ") && ContainsSubstring(cause));
    CHECK(file.tests.at(1).error.empty());
  }
  CHECK_THAT(ParsedFile("a.cpp", "/* @test").tests.at(0).error, ContainsSubstring("no '*/'"));
}

}  // namespace
}  // namespace heapstress::suites
