#include "suites/certify/assessment.hpp"

#include <catch2/catch.hpp>

namespace heapstress {
namespace {

using Status = RequirementStatus;

const Profile kProfile = {{"first", "", {}, {{.id = "a"}, {.id = "b"}}},
                          {"A2 alignment", "", {}, {{.id = "c"}}},
                          {"optional", "", {"weak"}, {{.id = "d"}}}};

CaseResult passed(const std::string& id, const Counts& counts = {}) {
  return {.id = id, .verdict = Verdict::kPassed, .counts = counts};
}

CaseResult failed(const std::string& id, const std::string& kind) {
  return {.id = id,
          .verdict = Verdict::kFailed,
          .findings = {{kind, Grade::kViolation, "seen in " + id, id + "/" + kind + ".c"}}};
}

Certificate assessed(const std::vector<CaseResult>& results, const std::vector<std::string>& allowed = {}) {
  Assessment assessment(allowed);
  for (const CaseResult& result : results) assessment.add(result, true);
  Certificate certificate;
  assessment.complete(certificate, kProfile, {});
  return certificate;
}

TEST_CASE("work is summed, and a missing capability is unsupported") {
  const Certificate certificate =
      assessed({passed("a", {{"allocations", 2}}), passed("b", {{"allocations", 3}}), passed("c")});
  CHECK(certificate.requirements[0].status == Status::kMet);
  CHECK(certificate.requirements[0].work.at("allocations") == 5);
  CHECK(certificate.requirements[2].status == Status::kUnsupported);
  CHECK(verdict_of(certificate) == Verdict::kPassed);
}

TEST_CASE("a case that did not test its requirement never meets it") {
  const auto with_b = [](Verdict verdict) {
    return assessed({passed("a"), {.id = "b", .verdict = verdict}, passed("c")});
  };
  CHECK(with_b(Verdict::kSkipped).requirements[0].status == Status::kUnsupported);
  CHECK(with_b(Verdict::kError).requirements[0].status == Status::kUntested);
  CHECK(verdict_of(with_b(Verdict::kError)) == Verdict::kNotRun);
  CHECK(verdict_of(assessed({passed("a"), passed("c")})) == Verdict::kNotRun);
}

TEST_CASE("a finding breaks the requirement that claims its kind") {
  const Certificate certificate = assessed({failed("a", "misaligned"), passed("b"), passed("c")});
  CHECK(certificate.requirements[0].status == Status::kMet);
  CHECK(certificate.requirements[1].status == Status::kBroken);
  CHECK(verdict_of(certificate) == Verdict::kFailed);
}

TEST_CASE("a repeated fault is shown once, and still fails its case") {
  Assessment assessment({});
  CHECK(assessment.add(failed("a", "overlap"), true).findings.size() == 1);
  const CaseResult repeat = assessment.add(failed("c", "overlap"), true);
  CHECK(repeat.findings.empty());
  CHECK(repeat.verdict == Verdict::kFailed);
  CHECK(repeat.reason == "repeats the overlap finding of a");
  Certificate certificate;
  assessment.complete(certificate, kProfile, {});
  CHECK(certificate.requirements[1].findings.at(0).message == "seen in a");
}

TEST_CASE("a fault of malloc explains the same in other entries, but not the reverse") {
  Assessment assessment({});
  const auto new_findings = [&](const std::string& id, const std::string& reproducer) {
    CaseResult result = failed(id, "size-wrap");
    result.findings[0].reproducer = reproducer;
    return assessment.add(result, true).findings.size();
  };
  CHECK(new_findings("a", "size-wrap-valloc.c") == 1);
  CHECK(new_findings("b", "size-wrap-malloc.c") == 1);
  CHECK(new_findings("c", "size-wrap-realloc.c") == 0);
}

TEST_CASE("a waiver covers only its own kind") {
  const Certificate waived = assessed({failed("a", "leak"), failed("b", "leak"), passed("c")}, {"leak"});
  CHECK(waived.requirements[0].status == Status::kBroken);
  CHECK(waived.waivers.at(0).findings == 1);
  CHECK(verdict_of(waived) == Verdict::kPassed);
  CHECK(verdict_of(assessed({failed("a", "leak"), failed("b", "crash"), passed("c")}, {"leak"})) ==
        Verdict::kFailed);
}

TEST_CASE("a situation is never reached only if no case reached it") {
  const Certificate certificate = assessed(
      {passed("a", {{"situation.rare", 0}, {"situation.seen", 0}}), passed("b", {{"situation.seen", 1}})});
  CHECK(certificate.never_reached == std::vector<std::string>{"rare"});
}

}  // namespace
}  // namespace heapstress
