#include "harness/app/extra_reports.hpp"

namespace heapstress {

void add_failure_evidence(const CaseSpec&, const std::filesystem::path&, CaseResult&) {}

void write_extra_reports(const RunResult&, const std::filesystem::path&) {}

}  // namespace heapstress
