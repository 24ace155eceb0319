#include "harness/app/extra_reports.hpp"

#include "reports/junit/junit.hpp"

namespace heapstress {

void add_failure_evidence(const CaseSpec&, const std::filesystem::path&, CaseResult&) {}

void write_extra_reports(const RunResult& run, const std::filesystem::path& result_folder) {
  write_junit_file(run, result_folder);
}

}  // namespace heapstress
