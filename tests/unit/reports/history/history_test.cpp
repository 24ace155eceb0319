#include "reports/history/history.hpp"
#include "reports/history/ledger.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

Finding crash_in(const std::vector<std::string>& functions) {
  Finding finding{.kind = "crash", .stacks = {{"worker"}}};
  for (const std::string& function : functions) finding.stacks[0].frames.push_back({function});
  return finding;
}

CaseResult failed_run(const std::string& id, uint64_t seed) {
  return {.id = id,
          .seed = seed,
          .verdict = Verdict::kCrashed,
          .files = {{"gc_log", "gc.log"}},
          .findings = {{.kind = "crash", .signature = "bug"}}};
}

// A night on which seed 7 failed and passed so often, among so many runs.
FailureGroup night(const char* build, uint64_t hits, uint64_t passes, uint64_t attempts) {
  return {.hits = hits, .attempts = attempts, .build_id = build, .seeds = {{"case", 7, hits, passes}}};
}

std::string change_after(const std::vector<uint64_t>& allocations) {
  std::vector<NightOfCase> nights;
  nights.reserve(allocations.size());
  for (const uint64_t count : allocations)
    nights.push_back({"", {.seconds = 1, .counts = {{"allocations", count}}}});
  return trends_of(nights).at(0).change;
}

TEST_CASE("a second fault of a run is a bug of its own, behind a known one too") {
  RunResult sums;
  Ledger ledger(sums);
  ledger.add_run(failed_run("case", 1), "now");
  CaseResult both = failed_run("case", 2);
  both.findings.push_back({.kind = "overlap", .signature = "other"});
  CHECK(ledger.add_run(both, "now").failures.size() == 2);
  CHECK(sums.failures.at(0).hits == 2);
  CHECK(sums.cases.at(0).findings.at(1).signature == "other");
}

TEST_CASE("a signature is the kind and the top frames that are the bug's own") {
  CHECK(signature_of(
            crash_in({"__pthread_kill_implementation", "raise", "abort", "a", "lib.so+0x12", "c", "d"}), "g1",
            "t") == "g1: crash in a < lib.so < c");
  CHECK(signature_of({.kind = "stale-edge"}, "g1", "t") == "g1: stale-edge");
  CHECK(signature_of({.kind = "misaligned"}, "glibc", "t") == "glibc: misaligned");
  CHECK(signature_of({.kind = "assertion"}, "g1", "t") == "g1: assertion in t");
}

TEST_CASE("two failed checks in a library without symbols have two signatures") {
  const auto signature = [](const char* signal, const char* caller) {
    Finding crash = crash_in({"abort", "lib.so+0x10", caller, "free"});
    crash.message = signal;
    return signature_of(crash, "lib.so", "t");
  };
  CHECK(signature("SIGABRT", "lib.so+0x20") == "lib.so: crash in lib.so+0x10 < lib.so+0x20 < free");
  CHECK(signature("SIGABRT", "lib.so+0x20") != signature("SIGABRT", "lib.so+0x30"));
  CHECK(signature("SIGILL", "lib.so+0x20") != signature("SIGILL", "lib.so+0x30"));
  CHECK(signature("SIGSEGV", "lib.so+0x20") == signature("SIGSEGV", "lib.so+0x30"));
}

TEST_CASE("a thousand hits of one bug are one row with one piece of evidence") {
  RunResult result;
  Ledger ledger(result);
  for (uint64_t seed = 0; seed < 1000; ++seed)
    ledger.add_run(failed_run(seed % 2 == 0 ? "a" : "b", seed), "now");
  ledger.add_run({.id = "a", .seed = 0, .verdict = Verdict::kPassed}, "now");

  REQUIRE(result.failures.size() == 1);
  CHECK(result.failures[0].hits == 1000);
  CHECK(result.failures[0].attempts == 1001);
  CHECK(result.failures[0].seeds.size() == 3);
  CHECK(result.failures[0].seeds[0].passes == 1);
  REQUIRE(result.cases.size() == 2);
  CHECK(result.cases[0].verdict == Verdict::kCrashed);
  CHECK(result.cases[0].findings.size() == 1);
  CHECK(result.cases[1].verdict == Verdict::kCrashed);
  CHECK(result.cases[1].findings.empty());
  CHECK(result.cases[1].files.empty());
}

TEST_CASE("passes keep only their counts") {
  RunResult result;
  Ledger ledger(result);
  const CaseResult pass{
      .verdict = Verdict::kPassed, .counts = {{"young", 2}, {"pause_max_ns", 5}}, .files = {{"jfr", "x"}}};
  ledger.add_run(pass, "now");
  ledger.add_run(pass, "now");
  CHECK(result.cases.at(0).counts == Counts{{"runs", 2}, {"young", 4}, {"pause_max_ns", 5}});
  CHECK(result.cases.at(0).files.empty());
}

TEST_CASE("a failure is fixed only on evidence") {
  const Episode reliable = {night("old", 3, 0, 1000)};
  const Episode rare_race = {night("old", 1, 2, 1000)};
  CHECK(state_of(reliable[0], {}) == FailureState::kNew);
  CHECK(state_of(night("new", 1, 0, 10), reliable) == FailureState::kKnown);
  CHECK(state_of(night("new", 0, 0, 0), reliable) == FailureState::kKnown);
  CHECK(state_of(night("new", 0, 1, 1), reliable) == FailureState::kFixed);
  CHECK(state_of(night("old", 0, 3, 10), reliable) == FailureState::kFlaky);
  CHECK(state_of(night("new", 0, 3, 1000), rare_race) == FailureState::kFlaky);
  CHECK(state_of(night("new", 0, 3, 2000), {rare_race[0], night("new", 0, 3, 2000)}) == FailureState::kFixed);
}

TEST_CASE("only a change beyond the noise is flagged") {
  CHECK(change_after({100, 101, 99, 100, 102, 70}) == "worse");
  CHECK(change_after({100, 101, 99, 100, 102, 140}) == "better");
  CHECK(change_after({100, 130, 75, 110, 85, 70}).empty());
  CHECK(change_after({100, 100, 100, 100, 100, 95}).empty());
  CHECK(change_after({100, 100, 10}).empty());
}

}  // namespace
}  // namespace heapstress
