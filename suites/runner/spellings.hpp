#pragma once

#include "harness/app/option_parser.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {

// Rewrites jtreg's options as ours, "-conc:4" as "--jobs 4", and expands each @FILE of further arguments.
Arguments translate_jtreg_options(const Arguments& arguments);
// Rewrites the stress framework's options as ours, "-stressTime 5" as "--time 5".
Arguments translate_stress_options(const Arguments& arguments);

// Above zero, and not necessarily whole.
void add_factor_option(OptionParser& parser, const std::string& name, double& factor,
                       const std::string& help);
// -t, --time, --iterations, --threads-factor and --iterations-factor.
void add_stress_options(OptionParser& parser, StressScale& scale);
// Removes those options, in either spelling, from the arguments of an action.
StressScale take_stress_options(Arguments& arguments);

}  // namespace heapstress
