#include <fmt/core.h>

#include "harness/app/case_options.hpp"
#include "harness/app/result_folder.hpp"
#include "harness/supervise/interrupt.hpp"

namespace heapstress {
namespace {

int run_stress_command(const Arguments& arguments) {
  std::string out;
  OptionParser parser;
  add_out_option(parser, out);
  const auto specs = parse_stress_arguments(arguments, {.allocator = "", .seed = fresh_seed()}, parser);

  ResultFolder results(out);
  results.console().print(fmt::format("Seed {}\n", specs.front().seed));
  // A collector's log goes to standard output, as a JVM's does.
  const WorkerSetup setup{.on_output = [&](std::string_view bytes) { results.console().print(bytes); }};
  for (const CaseSpec& spec : specs) {
    if (interrupted()) break;
    CaseResult result = results.run(spec, setup);
    result.output.clear();  // it has been shown, and output.log keeps it
    results.add(std::move(result));
  }
  return results.finish();
}

const CommandRegistration kStressCommand({"stress", "STRESSOR... [-XFLAG...]",
                                          "Run stressors under the checkers, one case for each", R"(
    heapstress stress remembered-set eden-fill metaspace
    heapstress stress graph-fuzz -t 16 --time 5m --swarm -Xmx32m -XX:MaxGCPauseMillis=10
    heapstress stress eden-fill -a ./my-collector.so --seed 7 --iterations 1000)",
                                          run_stress_command});

}  // namespace
}  // namespace heapstress
