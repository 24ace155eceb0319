#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace heapstress {

// What a shared library's file says of it.
struct LibraryFile {
  bool is_plugin = false;            // it defines heapstress_plugin
  bool has_malloc = false;           // it defines malloc, with or without a prefix
  std::string build_id;              // in hex; empty if it was linked without one
  std::vector<std::string> symbols;  // that it defines
  std::string sanitizer_runtime;     // that must be loaded before all else, as "libasan.so.8"
};

// Reads the file without loading it. Throws a FileError if it is missing, is no shared library, or is for
// another architecture.
LibraryFile inspect_library(const std::filesystem::path& path);

}  // namespace heapstress
