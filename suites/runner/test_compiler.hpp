#pragma once

#include <filesystem>

#include "harness/campaign/campaign.hpp"

namespace heapstress {

struct Compilation {
  CaseResult result;
  // If it passed:
  std::filesystem::path library;
  ProgramSource program;  // with its files
};

// Gives the shared object for the program's sources: a prebuilt one, a cached one, or a new one from $CXX or
// g++. What the compiler says goes into `folder`.
Compilation compile_test(const ProgramSource& program, const std::filesystem::path& folder,
                         const Campaign& campaign);

// Writes the files of a replay's program below `folder`, and gives the program as it lies there.
ProgramSource unpack_program(const ProgramSource& program, const std::filesystem::path& folder);

}  // namespace heapstress
