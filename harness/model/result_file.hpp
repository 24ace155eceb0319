#pragma once

#include <filesystem>

#include "harness/model/run_result.hpp"

namespace heapstress {

// Both take the result folder, and throw a FileError that names the file and the cause.
void write_result_file(const RunResult& run, const std::filesystem::path& folder);
RunResult read_result_file(const std::filesystem::path& folder);

// Whether the folder has a result.json of ours. Its subfolder "cases" is then ours too.
bool holds_a_result(const std::filesystem::path& folder);

}  // namespace heapstress
