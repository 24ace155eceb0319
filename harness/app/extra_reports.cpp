#include "harness/app/extra_reports.hpp"

#include "harness/app/html_report/html_file.hpp"
#include "harness/replay/replay_file.hpp"
#include "reports/junit/junit.hpp"

namespace heapstress {

void add_failure_evidence(const CaseSpec& spec, const std::filesystem::path& case_folder,
                          CaseResult& result) {
  if (deciding_finding(result) == nullptr) return;
  const auto file = case_folder / kReplayFileName;
  write_replay(file, replay_of(spec, result));
  result.files["replay"] = file;
  for (Finding& finding : result.findings) {
    if (finding.reproducer.empty() && finding.grade != Grade::kNote) finding.reproducer = file;
  }
}

void write_extra_reports(const RunResult& run, const std::filesystem::path& result_folder) {
  write_junit_file(run, result_folder);
  write_html_file(run, result_folder);
}

}  // namespace heapstress
