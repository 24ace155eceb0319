#pragma once

#include <filesystem>
#include <optional>
#include <set>

#include "harness/campaign/campaign.hpp"
#include "harness/supervise/process.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {

// One action of one test, about to run. Its functions throw a UsageError or FileError for a fault of the
// test.
struct ActionRun {
  const suites::TestDescription& test;
  const suites::Action& action;  // with each ${name} replaced
  const Options& options;
  Campaign& campaign;
  std::filesystem::path folder;   // for its evidence
  std::filesystem::path scratch;  // the working folder, shared by the test's actions

  double timeout_seconds() const;  // zero means none
  // The test's own folder, then those of @library.
  std::vector<std::filesystem::path> source_folders() const;
  std::optional<std::filesystem::path> find_source(const std::string& name) const;
};

// What the run gives a worker, without the numbers that scale an action's own. Options such as -D are for
// scripts.
CaseSpec spec_of_run(const Options& options);

CaseResult run_shell_action(const ActionRun& run);
CaseResult run_stress_action(const ActionRun& run);
// `helpers` are the sources that earlier @build actions named.
CaseResult run_program_action(const ActionRun& run, const std::vector<std::filesystem::path>& helpers);
CaseResult run_compile_action(const ActionRun& run, const std::filesystem::path& source);

// The verdict on a script or a compiler, whose output goes into `folder`. `subject` names it in messages.
CaseResult judge_process(const ProcessSpec& spec, const ProcessResult& ended, const std::string& subject,
                         const std::filesystem::path& folder);

// Java tests belong to the user's own jtreg, which builds them, runs them and judges their @requires.

// `folder` exists, and gets jtreg's work folder. The test is skipped if jtreg cannot run it, which says why.
CaseResult run_java_test(const suites::TestDescription& test, const Options& options, Campaign& campaign,
                         const std::filesystem::path& folder);

// Those of the tests that jtreg would leave out for their @requires. Nothing if there is no jtreg to ask.
std::optional<std::set<const suites::TestDescription*>> refused_by_jtreg(
    const std::vector<const suites::TestDescription*>& tests, const Options& options);

// What that JDK's launcher prints of its properties and flags under the run's flags. Asks once for each.
const std::string& ask_jvm(const std::string& jdk_home, const Options& options);

struct Compilation {
  CaseResult result;
  // If it passed:
  std::filesystem::path library;
  ProgramSource program;  // with its files
};

// Gives the shared object for the program's sources: a prebuilt one, a cached one, or a new one from $CXX or
// g++. What the compiler says goes into `folder`.
Compilation compile_test(const ProgramSource& program, const std::filesystem::path& folder,
                         const Campaign& campaign);

// Writes the files of a replay's program below `folder`, and gives the program as it lies there.
ProgramSource unpack_program(const ProgramSource& program, const std::filesystem::path& folder);

}  // namespace heapstress
