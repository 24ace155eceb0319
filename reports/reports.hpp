#pragma once

#include <filesystem>
#include <string>

#include "harness/model/run_result.hpp"

namespace heapstress {

// The console, junit.xml and report.html.
ResultConsumers standard_reports();

// The morning's summary: each failure with its state, rate and rerun command, then the changes in speed.
std::string night_text(const RunResult& night);

// Writes junit.xml: the run as one test suite. Bytes that XML cannot hold are spelt out, as "\x1b".
// In a run that passed, a flaky case is a pass with a <flakyFailure>, as Maven Surefire writes it.
void write_junit_file(const RunResult& run, const std::filesystem::path& result_folder);

}  // namespace heapstress
