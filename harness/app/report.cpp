#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/app/commands.hpp"
#include "harness/base/files.hpp"
#include "harness/model/run_result.hpp"
#include "reports/history/history.hpp"
#include "suites/nightly/night.hpp"

namespace heapstress {
namespace {

bool would_set_aside(const std::filesystem::path& out, const std::filesystem::path& part) {
  if (out.empty() || !std::filesystem::exists(out / "result.json")) return false;
  const auto folder = std::filesystem::canonical(out);
  return part == folder || is_within(part, folder / "tasks") || is_within(part, folder / "cases");
}

std::vector<ResultPart> read_parts(const Arguments& folders, const std::string& out,
                                   std::vector<CaseResult>& gaps) {
  if (folders.empty()) throw UsageError("name the result folders to merge");
  std::vector<ResultPart> parts;
  for (const std::string& name : folders) {
    // A shard that died early leaves no folder, or one without a result. The others are still worth having.
    if (!std::filesystem::exists(std::filesystem::path(name) / "result.json")) {
      gaps.push_back(missing_results(name, "it has no result.json"));
      continue;
    }
    RunResult result = read_result_file(name);
    parts.push_back({std::filesystem::canonical(name), std::move(result)});
  }
  if (parts.empty()) throw FileError(fmt::format("cannot read {}/result.json: there is none", folders[0]));
  std::ranges::move(missing_shards(parts), std::back_inserter(gaps));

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

// What the history knows a merge by: a line for each run, whatever their order or their folders.
std::string plan_of(const std::vector<ResultPart>& parts) {
  std::set<std::string> runs;
  for (const auto& [folder, result] : parts)
    runs.insert(fmt::format("{} {} {}", result.host, result.started, result.seconds));
  return "merged " + join({runs.begin(), runs.end()}, "\n") + "\n";
}

// The night that merged only some of these runs, and that a late shard now completes; or zero. Release 0.1
// wrote plans without a final line end, and merged only whole nights.
int64_t night_to_complete(History& history, const std::string& plan, const std::string& file) {
  const auto runs_in = [](std::string_view text) { return split(trim(text.substr(text.find(' '))), '\n'); };
  const auto runs = runs_in(plan);
  for (const auto& [id, earlier] : history.plans_starting_with("merged ")) {
    const auto held = runs_in(earlier);
    if (std::ranges::find_first_of(held, runs) == held.end()) continue;
    if (earlier.ends_with('\n') && held.size() < runs.size() && std::ranges::includes(runs, held)) return id;
    throw UsageError(fmt::format("{} already holds these results, or some of them", file));
  }
  return 0;
}

void merge_all(std::vector<ResultPart> parts, Campaign& campaign) {
  RunResult& merged = campaign.result();
  // So that a merge exits as the run itself did.
  if (std::ranges::all_of(parts, [](const ResultPart& part) { return part.result.command == "certify"; }))
    merged.command = "certify";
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
    merge_part(std::move(part), campaign);
  }
  std::ranges::stable_sort(merged.cases, {}, &CaseResult::id);
}

}  // namespace

int run_report_command(const Options& options) {
  std::vector<CaseResult> gaps;
  std::vector<ResultPart> parts = read_parts(options.operands, options.out, gaps);
  const std::string plan = plan_of(parts);
  int64_t night_id = 0;
  std::optional<History> history;
  if (!options.history.empty()) {
    if (!parts[0].result.nightly) throw UsageError("--history records only the results of nightly runs");
    night_id = night_to_complete(history.emplace(options.history), plan, options.history);
  }

  Campaign campaign(options, standard_reports());
  campaign.result().cases = gaps;
  merge_all(std::move(parts), campaign);
  if (history) history->begin_night(campaign.result(), plan, campaign.folder().path(), {}, night_id);
  for (const CaseResult& result : campaign.result().cases) {
    if (is_failure(result.verdict) || is_untested(result)) campaign.show(result, Shown::kWhole);
  }
  return finish_night(campaign, history ? &*history : nullptr);
}

}  // namespace heapstress
