#include <fmt/format.h>
#include <algorithm>

#include "harness/app/command.hpp"
#include "suites/runner/stress_cases.hpp"

namespace heapstress {
namespace {

int run_stress_command(const Options& options) {
  const std::vector<CaseSpec> specs = stress_cases(options);
  Campaign campaign(options, standard_reports());
  campaign.print(fmt::format("Seed {}\n", options.common.seed));
  std::vector<Job> jobs(specs.size());
  std::ranges::transform(specs, jobs.begin(), [&](const CaseSpec& spec) {
    // A collector's log goes to standard output, as a JVM's does.
    return Job{{memory_needed_bytes(spec.flags)}, [&] {
                 if (!campaign.is_stopping()) campaign.add(campaign.run_case(spec, {.shows_output = true}));
               }};
  });
  run_jobs(std::move(jobs), campaign.capacity(1));
  return campaign.finish();
}

const CommandRegistration kStressCommand({"stress", kInStress, "STRESSOR... [-XFLAG...]",
                                          "Run stressors under the checkers, one case for each", R"(
    heapstress stress remembered-set eden-fill metaspace
    heapstress stress graph-fuzz -t 16 --time 5m --swarm -Xmx32m -XX:MaxGCPauseMillis=10
    heapstress stress eden-fill -a ./my-collector.so -a g1 --seed 7 --iterations 1000)",
                                          run_stress_command});

}  // namespace
}  // namespace heapstress
