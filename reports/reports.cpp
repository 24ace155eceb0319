#include "reports/reports.hpp"

#include "reports/console/console.hpp"
#include "reports/html/html_file.hpp"
#include "reports/junit/junit.hpp"

namespace heapstress {
namespace {

template <void (*Write)(const RunResult&, const std::filesystem::path&)>
class ReportFile final : public ResultConsumer {
  void on_run(const RunResult& run, const std::filesystem::path& folder) override { Write(run, folder); }
};

}  // namespace

ResultConsumers standard_reports() {
  ResultConsumers consumers;
  consumers.push_back(std::make_unique<Console>());
  consumers.push_back(std::make_unique<ReportFile<write_junit_file>>());
  consumers.push_back(std::make_unique<ReportFile<write_html_file>>());
  return consumers;
}

}  // namespace heapstress
