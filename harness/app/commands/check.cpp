#include <fmt/core.h>

#include <algorithm>

#include "checkers/recording/recording_check.hpp"
#include "harness/app/result_folder.hpp"

namespace heapstress {
namespace {

int run_check_command(const Arguments& arguments) {
  std::string out;
  Arguments printed_types;
  OptionParser parser;
  add_out_option(parser, out);
  parser.add_list("print", "TYPE", printed_types,
                  "print the events of this type, such as G1MMU, or of all, as lines of JSON");
  const ParsedArguments parsed = parser.parse(arguments);
  if (!parsed.allocator_flags.empty()) throw UsageError("check runs no collector, and takes no -X flags");
  if (parsed.operands.empty()) throw UsageError("name the .jfr files to check");

  const auto print_if_asked = [&](const Event& event) {
    const auto names_event = [&](const std::string& type) {
      return type == "all" || type == event.type || "jdk." + type == event.type;
    };
    if (std::ranges::any_of(printed_types, names_event)) fmt::print("{}\n", event_json(event));
  };
  // All are read before the result folder is claimed, as they may lie in an earlier result there.
  std::vector<CaseResult> cases;
  for (const std::string& file : parsed.operands) {
    cases.push_back(check_recording(file, print_if_asked));
    cases.back().rerun = heapstress_command({"check", file});
  }
  ResultFolder results(out);
  for (CaseResult& result : cases) results.add(std::move(result));
  return results.finish();
}

const CommandRegistration kCheckCommand({"check", "FILE.jfr...",
                                         "Run the event checkers on recordings, a JVM's included", R"(
    heapstress check recording.jfr
    heapstress check recording.jfr --print GarbageCollection --print G1MMU)",
                                         run_check_command});

}  // namespace
}  // namespace heapstress
