#include "checkers/logs/log_checker.hpp"

#include <unistd.h>

#include <fstream>

#include "checkers/logs/log_levels.hpp"
#include "harness/base/files.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

using Flags = std::vector<std::string>;

std::string sample_log(const std::string& name) { return read_file("samples/" + name + ".log"); }

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// One letter for each pause: young, mixed, full, remark or cleanup.
std::string pause_letters(const std::string& log) {
  std::string letters;
  for (const LogPause& pause : parse_gc_log(log)) letters += "ymfrc"[static_cast<int>(pause.kind)];
  return letters;
}

std::string label_faults(const std::string& log, const Flags& flags) {
  std::string faults;
  for (const LogPause& pause : parse_gc_log(log)) {
    for (const std::string& fault : find_label_faults(pause, log_levels_of(flags))) faults += fault + "\n";
  }
  return faults;
}

const std::vector<Flags> kJdk8Levels = {
    {"-XX:+PrintGC"}, {"-XX:+PrintGCDetails"}, {"-XX:+PrintGCDetails", "-XX:G1LogLevel=finest"}};
const std::vector<Flags> kUnifiedLevels = {{"-Xlog:gc"},
                                           {"-Xlog:gc,gc+phases"},
                                           {"-Xlog:gc,gc+phases=debug"},
                                           {"-Xlog:gc", "-Xlog:gc+phases*=trace"}};

TEST_CASE("each of HotSpot's logs has the labels of its own level, and of no other") {
  const auto [name, own_level, pauses] = GENERATE(table<std::string, size_t, std::string>({
      {"jdk8-g1-printgc-young", 0, "yy"},
      {"jdk8-g1-printgc-interleaved", 0, "y"},
      {"jdk8-g1-printgc-cycle-mixed-full", 0, "yrcymff"},
      {"jdk8-g1-printgc-to-space-exhausted", 0, "yy"},
      {"jdk8-g1-details-cycle-mixed-full", 1, "yrcmf"},
      {"jdk8-g1-details-dedup", 1, "y"},
      {"jdk8-g1-details-to-space-exhausted", 1, "y"},
      {"jdk8-g1-finest-dedup", 2, "y"},
      {"jdk8-g1-finest-to-space-exhausted", 2, "y"},
      {"jdk17-g1-gc-young", 0, "yy"},
      {"jdk17-g1-mmu", 0, "yy"},
      {"jdk17-g1-gc-cycle-mixed-full", 0, "yrcymf"},
      {"jdk17-g1-gcstar-young", 1, "y"},
      {"jdk17-g1-gcstar-cycle-mixed-full", 1, "yrcymf"},
      {"jdk17-g1-phases-debug-dedup", 2, "y"},
      {"jdk17-g1-phases-debug-to-space-exhausted", 2, "y"},
      {"jdk17-g1-phases-trace-dedup", 3, "y"},
      {"jdk17-g1-phases-star-trace-dedup", 3, "y"},
  }));
  INFO(name);
  const std::string log = sample_log(name);
  CHECK(pause_letters(log) == pauses);
  const auto& levels = name.starts_with("jdk8") ? kJdk8Levels : kUnifiedLevels;
  for (size_t level = 0; level < levels.size(); ++level) {
    Flags flags = levels[level];
    if (name.ends_with("dedup")) flags.emplace_back("-XX:+UseStringDeduplication");
    if (log.find("Eden regions") != std::string::npos)
      flags.emplace_back("-Xlog:gc+heap,gc+metaspace,gc+cpu");
    const std::string faults = label_faults(log, flags);
    INFO(faults);
    if (level == own_level) CHECK(faults.empty());
    if (level < own_level) CHECK_THAT(faults, ContainsSubstring(" has the row"));
    if (level > own_level) CHECK_THAT(faults, ContainsSubstring(" lacks the row"));
  }
}

TEST_CASE("causes, times and rows are read from both formats") {
  const auto jdk8 = parse_gc_log(sample_log("jdk8-parallel-details"));
  REQUIRE(jdk8.size() == 2);
  CHECK(jdk8[1].cause == "Ergonomics");
  CHECK(jdk8[1].millis == Approx(36.645));
  CHECK(jdk8[1].find("ParOldGen")->number() == 38988);

  const auto unified = parse_gc_log(sample_log("jdk17-parallel-gcstar"));
  REQUIRE(unified.size() == 2);
  CHECK(unified[0].cause == "Allocation Failure");
  CHECK(unified[1].millis == Approx(36.259));
  CHECK(unified[1].find("ParOldGen")->number() == 39040);

  for (const char* name : {"jdk8-g1-finest-to-space-exhausted", "jdk17-g1-phases-debug-to-space-exhausted"}) {
    const LogPause pause = parse_gc_log(sample_log(name)).at(0);
    CHECK(pause.to_space_exhausted);
    CHECK(pause.find("Object Copy")->number("Sum") > 0);
  }
}

TEST_CASE("a longer label never stands in for a shorter one") {
  const auto [label, opening] = GENERATE(table<std::string, std::string>(
      {{"Young Free CSet", "[Young Free CSet:"}, {"Humongous Reclaim", "[Humongous Reclaim:"}}));
  const std::string log = replaced(sample_log("jdk8-g1-finest-to-space-exhausted"), opening, "[Else:");
  REQUIRE_THAT(log, ContainsSubstring(label));
  CHECK_THAT(label_faults(log, kJdk8Levels[2]), ContainsSubstring("lacks the row '" + label + "'"));
}

TEST_CASE("a log saved with CRLF and a byte order mark reads the same") {
  const std::string log =
      sample_log(GENERATE("jdk8-g1-details-cycle-mixed-full", "jdk17-g1-gc-cycle-mixed-full"));
  CHECK(pause_letters("\xEF\xBB\xBF" + replaced(log, "\n", "\r\n")) == pause_letters(log));
}

TEST_CASE("the checker follows a growing log, and compares its pauses with the counters") {
  RunFacts facts{
      .flags = {"-Xlog:gc"}, .gc_log = "gc.log", .collections = {.young = 2, .mixed = 1, .full = 1}};
  size_t expected_findings = 1;
  SECTION("sound") { expected_findings = 0; }
  SECTION("a pause is not logged") { ++facts.collections.young; }
  SECTION("a mixed pause is logged for a young one") { facts.collections = {.young = 3, .full = 1}; }
  SECTION("a format is not written") { facts.flags.emplace_back("-XX:+PrintGC"); }

  std::vector<Finding> findings;
  const auto checker = make_log_checker(facts, [&](const Finding& finding) { findings.push_back(finding); });
  const std::string log = sample_log("jdk17-g1-gc-cycle-mixed-full");
  for (size_t at = 0; at < log.size(); at += 50) checker->on_log(log.substr(at, 50));
  Counts counts;
  checker->finish(counts);

  CHECK(counts.at("logged_pauses") == 4);
  REQUIRE(findings.size() == expected_findings);
  for (const Finding& finding : findings) CHECK(finding.kind == "wrong-log");
}

}  // namespace
}  // namespace heapstress
