#pragma once

#include "harness/app/result_folder.hpp"
#include "suites/nightly/nightly_options.hpp"

namespace heapstress {

// Throws a FileError if sbatch cannot be run.
void require_sbatch();

// Submits the night as a job array, waits for it, and merges what its tasks leave. A task that did not finish
// becomes a case in error. `arguments` are those of the nightly command, which every task gets too.
void run_on_slurm(const Arguments& arguments, const NightlyOptions& options, ResultFolder& results);

}  // namespace heapstress
