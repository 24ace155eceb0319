#pragma once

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

}  // namespace heapstress
