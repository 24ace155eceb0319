#include <fmt/format.h>

#include <algorithm>

#include "harness/app/command.hpp"
#include "suites/selftest/fault_trial.hpp"

namespace heapstress {
namespace {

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

int run_selftest_command(const Options& options) {
  const std::vector<KnownFault> faults = select_faults(installed_faults(), options.operands);
  if (options.list_only) {
    list_faults(faults);
    return kExitPassed;
  }

  Campaign campaign(options, standard_reports());
  campaign.print(fmt::format("Seed {}\n", options.common.seed));
  for (const KnownFault& fault : faults) {
    if (campaign.is_stopping()) break;
    const CaseResult result = try_to_catch(fault, campaign);
    const bool is_caught = result.verdict == Verdict::kPassed;
    if (is_caught) {
      campaign.print(fmt::format("caught    {:<4} {:<38} {:5.2f} s  {}\n", fault.kind, fault.name,
                                 result.seconds, result.reason));
    }
    campaign.add(result, is_caught ? Shown::kNot : Shown::kWhole);
  }
  return campaign.finish(selftest_summary(campaign.result().cases));
}

const CommandRegistration kSelftestCommand({"selftest", kInSelftest, "[FAULT|KIND...]",
                                            "Show that certification catches deliberately faulty allocators",
                                            R"(
    heapstress selftest
    heapstress selftest --list
    heapstress selftest cas-skips-card G12 'A*' --seed 7)",
                                            run_selftest_command});

}  // namespace
}  // namespace heapstress
