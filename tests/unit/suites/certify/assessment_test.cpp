#include "suites/certify/assessment.hpp"

#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

using Status = RequirementStatus;

const Profile kProfile = {{"first", "", {}, {{.id = "a"}, {.id = "b"}}},
                          {"A2 alignment", "", {}, {{.id = "c"}}},
                          {"optional", "", {"weak"}, {{.id = "d"}}}};

CaseResult passed(const std::string& id, const Counts& counts = {}) {
  return {.id = id, .verdict = Verdict::kPassed, .counts = counts};
}

// A malloc workload goes on after a misaligned block or a wrapped size, and after nothing else here.
CaseResult failed(const std::string& id, const std::string& kind) {
  return {.id = id,
          .verdict = Verdict::kFailed,
          .counts = kind == "misaligned" || kind == "size-wrap" ? Counts() : Counts{{"cut_short", 1}},
          .findings = {{kind, Grade::kViolation, "seen in " + id, id + "/" + kind + ".c"}}};
}

CaseResult added(Assessment& assessment, CaseResult result) {
  assessment.add(result);
  return result;
}

Certificate assessed(const std::vector<CaseResult>& results, const std::vector<std::string>& allowed = {}) {
  Assessment assessment(kProfile, true, allowed);
  for (const CaseResult& result : results) added(assessment, result);
  Certificate certificate;
  assessment.complete(certificate, {}, "not run");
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
  Assessment assessment(kProfile, true);
  CHECK(added(assessment, failed("a", "overlap")).findings.size() == 1);
  const CaseResult repeat = added(assessment, failed("c", "overlap"));
  CHECK(repeat.findings.empty());
  CHECK(repeat.verdict == Verdict::kFailed);
  CHECK(repeat.reason == "repeats the overlap finding of a");
  Certificate certificate;
  assessment.complete(certificate, {}, "not run");
  CHECK(certificate.requirements[1].findings.at(0).message == "seen in a");
}

TEST_CASE("a fault of malloc explains the same in other entries, but not the reverse") {
  Assessment assessment(kProfile, true);
  const auto new_findings = [&](const std::string& id, const std::string& reproducer) {
    CaseResult result = failed(id, "size-wrap");
    result.findings[0].reproducer = reproducer;
    return added(assessment, result).findings.size();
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

TEST_CASE("a waiver may name one requirement") {
  const std::vector<CaseResult> results = {failed("a", "leak"), passed("b"), failed("c", "leak")};
  CHECK(verdict_of(assessed(results, {"leak:first"})) == Verdict::kFailed);
  CHECK(assessed(results, {"leak:first"}).requirements[0].waived);
  CHECK(assessed(results, {"alignment"}).requirements[1].waived);
  CHECK_THROWS_WITH(assessed(results, {"leak:frist"}), ContainsSubstring("did you mean 'first'"));
}

TEST_CASE(
    "a collector's case that another requirement's fault cut short meets nothing, even under a waiver") {
  const Profile profile = {{"graph", "", {}, {{.id = "a"}}}, {"weak", "", {}, {{.id = "b"}}}};
  const auto standing_of_graph = [&](uint64_t tolerated) {
    Assessment assessment(profile, false, {"wrong-weak"});
    CaseResult result = failed("a", "wrong-weak");
    result.counts["tolerated_findings"] = tolerated;
    added(assessment, result);
    added(assessment, passed("b"));
    Certificate certificate;
    assessment.complete(certificate, {}, "");
    return certificate.requirements[0].status;
  };
  CHECK(standing_of_graph(0) == Status::kUntested);
  CHECK(standing_of_graph(1) == Status::kMet);
}

TEST_CASE("a situation is never reached only if no case reached it") {
  const Certificate certificate = assessed(
      {passed("a", {{"situation.rare", 0}, {"situation.seen", 0}}), passed("b", {{"situation.seen", 1}})});
  CHECK(certificate.never_reached == std::vector<std::string>{"rare"});
}

}  // namespace
}  // namespace heapstress
