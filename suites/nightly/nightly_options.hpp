#pragma once

#include "harness/model/case_spec.hpp"
#include "harness/model/run_result.hpp"
#include "suites/nightly/matrix.hpp"

namespace heapstress {

struct NightlyOptions {
  Matrix matrix;
  CaseSpec common;  // the seed, flags, threads, time, modes and limits that all cases share
  double budget_seconds = 0;
  double shrink_seconds = 60;
  uint64_t rounds = UINT64_MAX;
  uint64_t jobs = 0;
  Shard shard;
  bool verbose = false;

  std::string out;
  std::string history;
  bool resume = false;

  uint64_t slurm_tasks = 0;
  Arguments slurm_options;
  std::string submitter_folder;  // set only in a task of a job array
};

NightlyOptions parse_nightly_options(const Arguments& arguments);

// Where a task of a job array leaves its results.
std::filesystem::path task_folder(const std::filesystem::path& submitter_folder, uint64_t task);

}  // namespace heapstress
