#pragma once

#include <functional>
#include <map>

#include "harness/app/command.hpp"
#include "harness/model/case_spec.hpp"
#include "suites/engine/selection.hpp"

namespace heapstress {

// The options of HotSpot's stress framework. Zero leaves a number as the test has it.
struct StressScale {
  uint64_t threads = 0;
  double seconds = 0;
  uint64_t iterations = 0;
  double threads_factor = 1;
  double iterations_factor = 1;
};

// How tests are run, whichever they are.
struct TestSetup {
  std::string allocator;  // as -a takes it; empty lets the collector flag of each action choose
  Arguments flags;        // an action's own flags follow these, and so win
  uint64_t seed = 0;
  Modes modes;
  StressScale stress;
  double timeout_factor = 1;
  std::map<std::string, std::string> environment;
  bool run_ignored = false;
  bool retain_scratch = false;  // of tests that pass; the others always keep theirs

  uint64_t stop_at_ns = 0;  // by now_ns(); a test cut short there is not-run
  std::function<void(const Counts&)> on_progress;
};

std::filesystem::path bundled_suites_folder();
// Describes each allocator at most once in a process.
suites::Platform platform_for(const TestSetup& setup);

// The tests that the targets name and whose requirements hold. Warnings go to standard error.
std::vector<suites::TestDescription> select_tests(const Arguments& targets, const TestSetup& setup);
suites::Selection select_and_warn(suites::Criteria criteria, const TestSetup& setup);

// Runs the test's actions in order, up to the first failure. Several threads may call at once.
// `case_folder` must exist, and the paths in the result are absolute. Whatever is wrong with the test is its
// verdict; a UsageError or FileError means that the setup can run no test.
CaseResult run_test(const suites::TestDescription& test, const TestSetup& setup,
                    const std::filesystem::path& case_folder);

// A generous estimate of the memory that the test takes at its peak.
uint64_t memory_needed_bytes(const suites::TestDescription& test, const TestSetup& setup);

}  // namespace heapstress
