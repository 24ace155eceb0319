#pragma once

#include "harness/campaign/campaign.hpp"

namespace heapstress {

// Throws a FileError if sbatch cannot be run.
void require_sbatch();

// Submits the night as a job array, waits for it, and merges what its tasks leave. A task that did not finish
// becomes a case in error. Every task gets the arguments of the nightly command.
void run_on_slurm(Campaign& campaign);

// Where a task of a job array leaves its results.
std::filesystem::path task_folder(const std::filesystem::path& submitter_folder, uint64_t task);

}  // namespace heapstress
