#include <fmt/core.h>

#include <bit>

#include "harness/app/allocator_choice.hpp"
#include "harness/app/case_options.hpp"
#include "harness/app/result_folder.hpp"
#include "stressors/catalog.hpp"

namespace heapstress {
namespace {

CaseSpec parse_bench_arguments(const Arguments& arguments, std::string& out) {
  CaseSpec spec{.kind = CaseKind::kBenchmark, .allocator = "", .threads = 1};
  bool verifies = false;
  uint64_t steps = 0;
  uint64_t scale = 1;
  OptionParser parser;
  add_allocator_option(parser, spec.allocator);
  add_threads_option(parser, spec);
  parser.add_switch("verify", verifies, "add the heap oracle, with a checkpoint after every collection");
  parser.add_switch("calls-only", spec.modes.calls_only, "ignore the plugin's inline fast paths");
  parser.add_count("steps", steps, "steps of the timed pass, in place of the workload's own number", 1,
                   UINT32_MAX);
  parser.add_count("scale", scale, "multiplies the steps, the live set and the heap", 1, 100);
  add_limit_options(parser, spec);
  add_out_option(parser, out);
  ParsedArguments parsed = parser.parse(arguments);

  if (parsed.operands.size() != 1)
    throw UsageError("name one workload: eden, trees, remset, lru or humongous");
  if (spec.threads > 8 || !std::has_single_bit(spec.threads))
    throw UsageError("--threads: a benchmark takes 1, 2, 4 or 8");
  const Stressor& workload = find_in(Catalog::kBenchmarks, parsed.operands[0]);
  spec.id = spec.workload = workload.name;
  spec.checked = spec.modes.check_every_collection = verifies;
  if (steps != 0) spec.options["steps"] = std::to_string(steps);
  if (scale != 1) {
    spec.options["scale"] = std::to_string(scale);
    parsed.allocator_flags.insert(parsed.allocator_flags.begin(),
                                  fmt::format("-Xmx{}m", scale * workload.heap_bytes / kMiB));
  }
  const AllocatorChoice allocator = choose_allocator(spec.allocator, parsed.allocator_flags);
  if (allocator.kind != AllocatorKind::kPlugin) {
    throw UsageError(
        fmt::format("a benchmark needs a collector, and {} is a malloc library", allocator.name));
  }
  spec.allocator = allocator.name;
  spec.flags = allocator.flags;
  return spec;
}

std::string bench_line(const CaseSpec& spec, const Counts& counts) {
  return fmt::format(
      R"({{"workload":"{}","threads":{},"seconds":{:.4f},"allocations":{},"checksum":"{:08x}{:08x}","collections":{}}})",
      spec.workload, spec.threads, static_cast<double>(counts.at("timed_ns")) / 1e9,
      counts.at("timed_allocations"), counts.at("checksum_high"), counts.at("checksum_low"),
      counts.at("timed_collections"));
}

int run_bench_command(const Arguments& arguments) {
  std::string out;
  const CaseSpec spec = parse_bench_arguments(arguments, out);
  ResultFolder results(out);
  CaseResult result =
      results.run(spec, {.on_output = [&](std::string_view bytes) { results.console().print(bytes); }});
  result.output.clear();
  result.rerun = heapstress_command(program_arguments());
  results.add(result);
  const int exit_code = results.finish();
  if (result.verdict == Verdict::kPassed) results.console().print(bench_line(spec, result.counts) + "\n");
  return exit_code;
}

const CommandRegistration kBenchCommand({"bench", "WORKLOAD [-XFLAG...]",
                                         "Time a fixed workload: eden, trees, remset, lru or humongous", R"(
    heapstress bench trees -t 2
    heapstress bench lru -XX:MaxGCPauseMillis=10
    heapstress bench remset --verify -a parallel)",
                                         run_bench_command});

}  // namespace
}  // namespace heapstress
