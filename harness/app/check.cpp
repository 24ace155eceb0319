#include <fmt/core.h>

#include <algorithm>

#include "checkers/recording/recording_check.hpp"
#include "harness/app/command.hpp"

namespace heapstress {
namespace {

int run_check_command(const Options& options) {
  if (options.operands.empty()) throw UsageError("name the .jfr files to check");
  const auto print_if_asked = [&](const Event& event) {
    const auto names_event = [&](const std::string& type) {
      return type == "all" || type == event.type || "jdk." + type == event.type;
    };
    if (std::ranges::any_of(options.printed_events, names_event)) fmt::print("{}\n", event_json(event));
  };
  // All are read before the result folder is claimed, as they may lie in an earlier result there.
  std::vector<CaseResult> cases;
  for (const std::string& file : options.operands) {
    cases.push_back(check_recording(file, print_if_asked));
    cases.back().rerun = heapstress_command({"check", file});
  }
  Campaign campaign(options, standard_reports());
  for (CaseResult& result : cases) campaign.add(std::move(result));
  return campaign.finish();
}

const CommandRegistration kCheckCommand({"check", kInCheck, "FILE.jfr...",
                                         "Run the event checkers on recordings, a JVM's included", R"(
    heapstress check recording.jfr
    heapstress check recording.jfr --print GarbageCollection --print G1MMU)",
                                         run_check_command});

}  // namespace
}  // namespace heapstress
