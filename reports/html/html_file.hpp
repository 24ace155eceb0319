#pragma once

#include <filesystem>

#include "harness/model/run_result.hpp"

namespace heapstress {

// Writes report.html, with charts from the cases' files and the folder's certificate. A case's file that
// cannot be read is named on the page.
void write_html_file(const RunResult& run, const std::filesystem::path& result_folder);

}  // namespace heapstress
