#include <fmt/format.h>

#include <algorithm>

#include "checkers/recording/recording_check.hpp"
#include "harness/app/command.hpp"
#include "harness/base/files.hpp"

namespace heapstress {
namespace {

int run_check_command(const Options& options) {
  if (options.operands.empty()) throw UsageError("name the recordings or GC logs to check");
  const auto print_if_asked = [&](const Event& event) {
    const auto names_event = [&](const std::string& type) {
      return type == "all" || type == event.type || "jdk." + type == event.type;
    };
    if (std::ranges::any_of(options.printed_events, names_event)) fmt::print("{}\n", event_json(event));
  };
  // All are read before the result folder is claimed, as they may lie in an earlier result there.
  const ScratchFolder scratch;
  std::vector<CaseResult> cases;
  for (const std::string& file : options.operands) {
    const auto chart_file = scratch.path() / std::to_string(cases.size());
    cases.push_back(check_recording(file, print_if_asked, chart_file));
    cases.back().rerun = heapstress_command({"check", file});
    if (cases.back().verdict != Verdict::kSkipped) cases.back().files["jfr"] = chart_file;
  }
  Campaign campaign(options, standard_reports());
  for (CaseResult& result : cases) {
    for (auto& [role, file] : result.files) {
      const auto kept =
          campaign.folder().make_case_folder(std::filesystem::path(result.id).filename()) / "events.jfr";
      std::filesystem::copy_file(file, kept);
      file = kept;
    }
    campaign.add(std::move(result));
  }
  return campaign.finish();
}

const CommandRegistration kCheckCommand({"check", kInCheck, "FILE...",
                                         "Check .jfr recordings and GC logs, a JVM's included", R"(
    heapstress check recording.jfr gc.log.gz
    heapstress check recording.jfr --print GarbageCollection --print G1MMU)",
                                         run_check_command});

}  // namespace
}  // namespace heapstress
