#pragma once

#include <filesystem>

#include "harness/model/case_result.hpp"
#include "harness/model/case_spec.hpp"
#include "harness/model/operation.hpp"

namespace heapstress {

// A .cpp test as its compiler saw it, so that a replay can build it anywhere.
struct ProgramSource {
  std::vector<std::string> sources;  // the test, and then its helpers
  std::vector<std::string> include_folders;
  std::map<std::string, std::string> files;  // the text of all of its own that was read, by absolute path
};

// A failure, and all that is needed to run it again.
struct Replay {
  CaseSpec spec;
  Finding finding;                            // without its stacks
  uint64_t failed_at_operation = 0;           // zero unless a deterministic run found it in the heap
  Script script;                              // if the case is one
  ProgramSource program;                      // likewise
  std::map<std::string, std::string> builds;  // of what failed: "allocator", and its parts as "jdk"
};

constexpr const char* kReplayFileName = "failure.replay";

std::map<std::string, std::string> builds_of(const CaseResult& result);

// For a failed case. A deterministic run's time limit becomes the number of iterations that it allowed.
Replay replay_of(const CaseSpec& spec, const CaseResult& result);

void write_replay(const std::filesystem::path& file, const Replay& replay);
// Throws a FileError that names the file and the cause.
Replay read_replay(const std::filesystem::path& file);

// The case to run. A script is written into `folder` for the worker to read.
CaseSpec case_of(const Replay& replay, const std::filesystem::path& folder);

}  // namespace heapstress
