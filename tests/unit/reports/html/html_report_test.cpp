#include "reports/html/html_report.hpp"

#include "tests/unit/catch.hpp"

namespace heapstress::html {
namespace {

TEST_CASE("control characters become visible, bad bytes are replaced, and no character is cut") {
  CHECK(readable(std::string("a\0\x1b\r\n\t\xff", 7), 100) == "a␀␛\n\t\uFFFD");
  CHECK(readable("éééééééééé", 6) == "é … éé");
  CHECK(readable_start("éééé", 5) == "éé…");
  CHECK(readable_start("one\ntwo", 5) == "one");
}

TEST_CASE("one failure of each sort comes before a thousand repeats") {
  RunResult run;
  run.cases.push_back({.verdict = Verdict::kSkipped});
  run.cases.push_back({.verdict = Verdict::kPassed});
  run.cases.insert(run.cases.end(), 1'000, {.verdict = Verdict::kFailed, .findings = {{.kind = "lost"}}});
  run.cases.push_back({.verdict = Verdict::kFailed, .findings = {{.kind = "overlap"}}});
  const std::vector<size_t> places = cases_by_interest(run);
  CHECK(std::vector(places.begin(), places.begin() + 3) == std::vector<size_t>{2, 1'002, 3});
  CHECK(std::vector(places.end() - 2, places.end()) == std::vector<size_t>{1, 0});
}

TEST_CASE("the page stays under 10 MB when every part overflows") {
  const std::string swelling(3'000, '<');  // each becomes six bytes
  const Finding finding{.kind = swelling, .message = swelling, .signature = swelling};
  RunResult run{.command_line = swelling, .nightly = true};
  Attachments attachments;
  for (size_t index = 0; index < 2'500; ++index) {
    const std::string id = std::to_string(index) + swelling.substr(0, 200);
    run.cases.push_back({.id = id, .verdict = Verdict::kFailed, .findings = {finding}, .rerun = swelling});
    if (index % 5 != 0) continue;
    run.failures.push_back({.signature = swelling, .case_id = id});
    run.trends.push_back({.case_id = id});
    attachments.charts.push_back({.case_place = index});
    attachments.charts.back().timeline.regions.rows.assign(20, std::string(kRegionMapColumns, 'a'));
  }
  const size_t bytes = html_report(run, attachments).size();
  CHECK(bytes > 8'500'000);
  CHECK(bytes < 10'000'000);
}

}  // namespace
}  // namespace heapstress::html
