#pragma once

#include <filesystem>
#include <optional>

#include "harness/supervise/process.hpp"
#include "harness/supervise/run_case.hpp"

namespace heapstress {

// All that a worker has said on its channel.
class WorkerRecord {
 public:
  WorkerRecord(std::filesystem::path case_folder, const WorkerSetup& setup)
      : case_folder_(std::move(case_folder)), setup_(setup) {}

  void read_line(std::string_view line, RunningProcess& process);
  void throw_if_refused() const;  // the worker's UsageError or FileError

  bool times_each_iteration = false;  // the timeout starts again with each

  CaseResult result;  // only what the worker knows
  std::optional<Finding> crash;
  std::optional<std::string> skip_reason;
  std::optional<std::string> untested_reason;
  std::optional<std::string> internal_error;
  std::optional<AllocatorInfo> allocator;
  std::optional<Catalogue> catalogue;
  bool completed = false;

 private:
  void read_counts(std::string_view body, RunningProcess& process);
  void read_finding(std::string_view body, RunningProcess& process);
  void read_crash(std::string_view body, RunningProcess& process);

  const std::filesystem::path case_folder_;
  const WorkerSetup& setup_;
  std::optional<std::string> usage_error_;
  std::optional<std::string> file_error_;
  size_t notes_ = 0;
  size_t faults_ = 0;
};

}  // namespace heapstress
