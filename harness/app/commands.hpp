#pragma once

#include "harness/campaign/campaign.hpp"
#include "reports/reports.hpp"

namespace heapstress {

// Each returns the exit code, and may throw a UsageError or a FileError.
int run_bench_command(const Options& options);
int run_certify_command(const Options& options);
int run_check_command(const Options& options);
int run_list_command(const Options& options);
int run_replay_command(const Options& options);
int run_report_command(const Options& options);
int run_selftest_command(const Options& options);
int run_stress_command(const Options& options);

}  // namespace heapstress
