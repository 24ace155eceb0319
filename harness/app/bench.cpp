#include <fmt/format.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "harness/app/command.hpp"
#include "harness/base/units.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/model/model_json.hpp"
#include "suites/runner/stress_cases.hpp"

namespace heapstress {
namespace {

CaseSpec benchmark_case(const Options& options) {
  if (options.operands.size() != 1)
    throw UsageError("name one workload: eden, trees, remset, lru or humongous");
  const StressorInfo& workload =
      find_workload(catalogue_with({}).benchmarks, "benchmark", options.operands[0]);
  CaseSpec spec = options.common;
  spec.kind = CaseKind::kBenchmark;
  spec.id = spec.workload = workload.name;
  spec.seed = 0;
  spec.threads = std::max(spec.threads, 1U);
  if (spec.threads > 8 || !std::has_single_bit(spec.threads))
    throw UsageError("--threads: a benchmark takes 1, 2, 4 or 8");
  spec.checked = spec.modes.check_every_collection = options.verify;
  if (options.steps != 0) spec.options["steps"] = std::to_string(options.steps);
  if (options.scale != 1) {
    spec.options["scale"] = std::to_string(options.scale);
    spec.flags.insert(spec.flags.begin(), fmt::format("-Xmx{}m", options.scale * workload.heap_bytes / kMiB));
  }
  const std::string allocator = sole_allocator(options.allocators);
  if (!allocator.empty() && find_allocator(allocator).is_malloc) {
    throw UsageError(fmt::format("a benchmark needs a collector, and {} is a malloc library", allocator));
  }
  return with_allocator(spec, allocator);
}

std::string bench_line(const CaseSpec& spec, const Counts& counts) {
  return json_text(
      {{"workload", spec.workload},
       {"threads", spec.threads},
       {"seconds", static_cast<double>(counts.at("timed_ns")) / 1e9},
       {"allocations", counts.at("timed_allocations")},
       {"checksum", fmt::format("{:08x}{:08x}", counts.at("checksum_high"), counts.at("checksum_low"))},
       {"collections", counts.at("timed_collections")}});
}

int run_bench_command(const Options& options) {
  const CaseSpec spec = benchmark_case(options);
  Campaign campaign(options, standard_reports());
  CaseResult result = campaign.run_case(spec, {.shows_output = true});
  result.rerun = campaign.result().command_line;
  campaign.add(result);
  const int exit_code = campaign.finish();
  if (result.verdict == Verdict::kPassed) campaign.print(bench_line(spec, result.counts) + "\n");
  return exit_code;
}

const CommandRegistration kBenchCommand({"bench", kInBench, "WORKLOAD [-XFLAG...]",
                                         "Time a fixed workload: eden, trees, remset, lru or humongous", R"(
    heapstress bench trees -t 2
    heapstress bench lru -XX:MaxGCPauseMillis=10
    heapstress bench remset --verify -a parallel)",
                                         run_bench_command});

}  // namespace
}  // namespace heapstress
