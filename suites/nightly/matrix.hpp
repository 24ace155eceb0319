#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/campaign/options.hpp"

namespace heapstress {

using FlagSets = std::vector<Arguments>;
using Variables = std::map<std::string, std::string>;

struct MatrixAllocator {
  std::string name;                      // as -a takes it, or "all"; empty lets the flags choose
  FlagSets flag_sets;                    // if there are any, they take the place of the matrix's
  std::vector<Variables> variable_sets;  // likewise
};

// A night runs every target on every allocator with every set of flags and every set of variables.
struct Matrix {
  Arguments targets;
  std::vector<MatrixAllocator> allocators;
  FlagSets flag_sets;
  std::vector<Variables> variable_sets;
};

// That of --matrix, with the lists that options give in place of its own. Throws a FileError that names the
// file and the cause.
Matrix matrix_of(const Options& options);

}  // namespace heapstress
