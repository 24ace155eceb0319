#include "reports/reports.hpp"

#include <pugixml.hpp>

#include "harness/base/files.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

std::string junit_xml(const RunResult& run) {
  std::string folder = std::filesystem::temp_directory_path() / "junit-XXXXXX";
  write_junit_file(run, mkdtemp(folder.data()));
  std::string xml = read_file(folder + "/junit.xml");
  std::filesystem::remove_all(folder);
  return xml;
}

std::string query(const std::string& xml, const char* xpath) {
  pugi::xml_document document;
  REQUIRE(document.load_string(xml.c_str()));
  return pugi::xpath_query(xpath).evaluate_string(document);
}

TEST_CASE("each verdict has its JUnit element, and a skip is no pass") {
  RunResult run{.verdict = Verdict::kFailed};
  for (const Verdict verdict : {Verdict::kPassed, Verdict::kFailed, Verdict::kCrashed, Verdict::kTimedOut,
                                Verdict::kError, Verdict::kFlaky, Verdict::kSkipped, Verdict::kNotRun}) {
    run.cases.push_back({.id = "case", .verdict = verdict, .rerun = "heapstress run case"});
  }
  const std::string xml = junit_xml(run);
  CHECK(query(xml, "concat(//testsuite/@tests, //testsuite/@failures, //testsuite/@errors, //@skipped)") ==
        "8322");
  CHECK(query(xml, "count(//testcase[not(*)])") == "1");
  CHECK(query(xml, "//testcase[4]/error/@type") == "timed-out");
  CHECK(query(xml, "//testcase[2]/failure") == "rerun: heapstress run case\n");
  run.verdict = Verdict::kPassed;
  CHECK(query(junit_xml(run), "concat(//testsuite/@failures, count(//flakyFailure))") == "21");
  CHECK(query(junit_xml(run), "//flakyFailure/stackTrace") == "rerun: heapstress run case\n");
  run.verdict = Verdict::kNotRun;
  CHECK(query(junit_xml(run), "count(//testcase[8]/error)") == "1");
}

TEST_CASE("a class name has no dot, at which Jenkins would split it") {
  const RunResult run{.cases = {{.allocator = "/usr/lib/libmimalloc.so.2"}}};
  CHECK(query(junit_xml(run), "//@classname") == "libmimalloc_so_2");
}

TEST_CASE("any output stays text") {
  using namespace std::string_literals;
  RunResult run;
  run.cases.push_back(
      {.id = "<a b=\"\x01\">", .output = "]]></system-out>&é\0\x1b\xff\xef\xbf\xbe\xed\xa0\x80!"s});
  const std::string xml = junit_xml(run);
  CHECK(query(xml, "//testcase/@name") == R"(<a b="\x01">)");
  CHECK(query(xml, "//system-out") == R"(]]></system-out>&é\x00\x1b\xff\xef\xbf\xbe\xed\xa0\x80!)");
}

}  // namespace
}  // namespace heapstress
