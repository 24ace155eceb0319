#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "reports/console/night_text.hpp"
#include "reports/history/history.hpp"
#include "reports/json/result_file.hpp"
#include "suites/engine/text.hpp"
#include "suites/nightly/merge.hpp"

namespace heapstress {
namespace {

bool would_set_aside(const std::filesystem::path& out, const std::filesystem::path& part) {
  if (out.empty() || !std::filesystem::exists(out / "result.json")) return false;
  const auto folder = std::filesystem::canonical(out);
  return part == folder || suites::is_within(part, folder / "tasks") ||
         suites::is_within(part, folder / "cases");
}

std::vector<ResultPart> read_parts(const Arguments& folders, const std::string& out) {
  if (folders.empty()) throw UsageError("name the result folders to merge");
  std::vector<ResultPart> parts;
  for (const std::string& name : folders) {
    RunResult result = read_result_file(name);
    parts.push_back({std::filesystem::canonical(name), std::move(result)});
  }
  check_shards(parts);

  std::set<std::filesystem::path> seen;
  for (const ResultPart& part : parts) {
    const std::string folder = part.folder;
    if (!seen.insert(part.folder).second) throw UsageError(fmt::format("{} is named twice", folder));
    if (would_set_aside(out, part.folder)) {
      throw UsageError(fmt::format("--out would replace the result that {} belongs to", folder));
    }
    if (part.result.nightly != parts[0].result.nightly) {
      throw UsageError(
          fmt::format("of {} and {}, only one is from a nightly run", parts[0].folder.string(), folder));
    }
  }
  return parts;
}

// The same for the same results, however they are ordered or wherever they lie.
std::string identity_of(const std::vector<ResultPart>& parts) {
  std::set<std::string> runs;
  for (const auto& [folder, result] : parts)
    runs.insert(fmt::format("{} {} {}", result.host, result.started, result.seconds));
  return "merged " + *runs.begin();
}

void merge_all(std::vector<ResultPart> parts, ResultFolder& results) {
  RunResult& merged = results.result();
  merged.nightly = parts[0].result.nightly;
  if (parts.size() == 1) merged.trends = parts[0].result.trends;
  for (ResultPart& part : parts) {
    const Shard shard = part.result.shard;
    const std::string folder = part.folder;
    if (!part.result.complete) {
      merged.cases.push_back(
          missing_results(shard.count != 0 ? fmt::format("shard {}/{}", shard.index, shard.count) : folder,
                          fmt::format("the run in {} did not finish", folder)));
    }
    if (!part.result.started.empty()) merged.started = std::min(merged.started, part.result.started);
    merge_part(std::move(part), results);
  }
  std::ranges::stable_sort(merged.cases, {}, &CaseResult::id);
}

int run_report_command(const Arguments& arguments) {
  std::string out;
  std::string history_file;
  ExitRules rules;
  OptionParser parser;
  add_out_option(parser, out);
  parser.add_text("history", "FILE", history_file, "record the merged shards of a nightly run as one night");
  parser.add_switch("allow-flaky", rules.allow_flaky, "let a flaky case pass");
  const ParsedArguments parsed = parser.parse(arguments);
  if (!parsed.allocator_flags.empty()) throw UsageError("report runs nothing, and takes no -X flags");
  std::vector<ResultPart> parts = read_parts(parsed.operands, out);
  const std::string identity = identity_of(parts);

  std::optional<History> history;
  if (!history_file.empty()) {
    if (!parts[0].result.nightly) throw UsageError("--history records only the results of nightly runs");
    if (history.emplace(history_file).has_finished(identity)) {
      throw UsageError(fmt::format("{} already holds these results", history_file));
    }
  }
  ResultFolder results(out);
  merge_all(std::move(parts), results);
  if (history) {
    history->begin_night(results.result(), identity, results.path(), {});
    history->end_night(results.result(), true);
  }
  for (const CaseResult& result : results.result().cases) {
    if (is_failure(result.verdict)) results.console().print_case(result, results.path());
  }
  results.console().print(night_text(results.result()));
  return results.finish(rules);
}

const CommandRegistration kReportCommand({"report", "DIR...", "Merge result folders into one", R"(
    heapstress report shard-1 shard-2 shard-3 --out merged
    heapstress report shards/* --history nights.sqlite)",
                                          run_report_command});

}  // namespace
}  // namespace heapstress
