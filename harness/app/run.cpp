#include "harness/app/command.hpp"
#include "suites/runner/jtreg_options.hpp"
#include "suites/runner/suite_run.hpp"

namespace heapstress {
namespace {

const CommandRegistration kRunCommand(
    {"run", kInRun, "TARGET... [-XFLAG...]",
     "Run jtreg-style tests: a folder, file, file#id, suite:group or bundled suite",
     R"(
    heapstress run smoke
    heapstress run reference -a hotspot -j 2
    heapstress run my-tests -k '!stress' --exclude ProblemList.txt --shard 1/4
    heapstress run stress -stressIterationsFactor 10 -a ./my-collector.so
    heapstress run my-tests/Promotion.cpp#small --repeat 100 --fail-fast)",
     [](const Options& options) { return run_suites(options, standard_reports()); },
     translate_jtreg_options});

}  // namespace
}  // namespace heapstress
