#pragma once

#include <filesystem>

#include "harness/model/case_spec.hpp"
#include "harness/model/run_result.hpp"

// What a result folder holds besides result.json and the workers' own files.
namespace heapstress {

// After a case has failed. Paths in `result` are still absolute.
void add_failure_evidence(const CaseSpec& spec, const std::filesystem::path& case_folder, CaseResult& result);

// Once, at the end of a run.
void write_extra_reports(const RunResult& run, const std::filesystem::path& result_folder);

}  // namespace heapstress
