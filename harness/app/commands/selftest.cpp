#include <fmt/core.h>

#include <algorithm>

#include "harness/app/case_options.hpp"
#include "harness/supervise/interrupt.hpp"
#include "suites/selftest/fault_trial.hpp"

namespace heapstress {
namespace {

constexpr uint64_t kMostSelftestJobs = 64;

void list_faults(const std::vector<KnownFault>& faults) {
  for (const KnownFault& fault : faults) {
    fmt::print("{:<4} {:<38} {}: {}{}\n", fault.kind, fault.name, fault.sound, fault.summary,
               fault.needs_concurrency ? " (concurrent)" : "");
  }
}

std::string selftest_summary(const std::vector<CaseResult>& cases) {
  std::vector<double> seconds;
  for (const CaseResult& result : cases) {
    if (result.verdict == Verdict::kPassed) seconds.push_back(result.seconds);
  }
  std::string summary = fmt::format("Caught {} of {} faults", seconds.size(), cases.size());
  if (seconds.empty()) return summary;
  std::ranges::sort(seconds);
  const double median = (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
  return summary + fmt::format("; median {:.2f} s, slowest {:.2f} s", median, seconds.back());
}

int run_selftest_command(const Arguments& arguments) {
  uint64_t seed = fresh_seed();
  uint64_t jobs = 2;
  bool only_list = false;
  std::string out;
  OptionParser parser;
  add_seed_option(parser, seed);
  parser.add_count("jobs,j", jobs, "cases of one certification at a time; by default 2", 1,
                   kMostSelftestJobs);
  parser.add_switch("list", only_list, "describe the faults, and run nothing");
  add_out_option(parser, out);
  const ParsedArguments parsed = parser.parse(arguments);
  if (!parsed.allocator_flags.empty()) {
    throw UsageError(fmt::format("{}: selftest takes no -X flags", parsed.allocator_flags.front()));
  }
  const std::vector<KnownFault> faults = select_faults(installed_faults(), parsed.operands);
  if (only_list) {
    list_faults(faults);
    return kExitPassed;
  }

  ResultFolder results(out);
  results.console().print(fmt::format("Seed {}\n", seed));
  for (const KnownFault& fault : faults) {
    if (interrupted()) break;
    const CaseResult result = try_to_catch(fault, seed, jobs, results);
    const bool is_caught = result.verdict == Verdict::kPassed;
    if (is_caught) {
      results.console().print(fmt::format("caught    {:<4} {:<38} {:5.2f} s  {}\n", fault.kind, fault.name,
                                          result.seconds, result.reason));
    }
    results.add(result, /*quietly=*/is_caught);
  }
  return results.finish({}, selftest_summary(results.result().cases));
}

const CommandRegistration kSelftestCommand({"selftest", "[FAULT|KIND...]",
                                            "Show that certification catches deliberately faulty allocators",
                                            R"(
    heapstress selftest
    heapstress selftest --list
    heapstress selftest cas-skips-card G12 'A*' --seed 7)",
                                            run_selftest_command});

}  // namespace
}  // namespace heapstress
