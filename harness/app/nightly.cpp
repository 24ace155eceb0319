#include "harness/app/command.hpp"
#include "suites/nightly/night.hpp"

namespace heapstress {
namespace {

const CommandRegistration kNightlyCommand({"nightly", kInNightly, "[TARGET...] [-XFLAG...]",
                                           "Soak suites and stressors over allocators, flags and fresh seeds",
                                           R"(
    heapstress nightly --budget 8h --history nights.sqlite -a all
    heapstress nightly my-tests graph-fuzz --budget 1h -a ./my-collector.so --flags -Xmx32m --flags '-Xmx1g -Xmn8m'
    heapstress nightly --budget 8h --history nights.sqlite --matrix matrix.json --resume
    heapstress nightly --budget 8h --history nights.sqlite --slurm 16 --slurm-option=--partition=gc)",
                                           [](const Options& options) {
                                             return run_night(options, standard_reports());
                                           }});

}  // namespace
}  // namespace heapstress
