#pragma once

#include "harness/base/text.hpp"

namespace heapstress {

// Rewrites the stress framework's options as ours, "-stressTime 5" as "--time=5".
Arguments translate_stress_options(const Arguments& arguments);
// The same, and jtreg's too, "-conc:4" as "--jobs=4". Each @FILE is replaced by the arguments in it.
Arguments translate_jtreg_options(const Arguments& arguments);

}  // namespace heapstress
