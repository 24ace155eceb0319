#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/app/command.hpp"

namespace heapstress {

using FlagSets = std::vector<Arguments>;

struct MatrixAllocator {
  std::string name;    // as -a takes it, or "all"; empty lets the flags choose
  FlagSets flag_sets;  // if there are any, they take the place of the matrix's
};

// A night runs every target on every allocator with every set of flags.
struct Matrix {
  Arguments targets;
  std::vector<MatrixAllocator> allocators;
  FlagSets flag_sets;
};

// Paths in it are relative to the file. Throws a FileError that names the file and the cause.
Matrix read_matrix_file(const std::filesystem::path& file);

// "-Xmx32m -Xmn2m" as two flags. Throws a UsageError for a word that is no -X flag.
Arguments split_flag_set(const std::string& text);

}  // namespace heapstress
