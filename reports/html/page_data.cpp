// Each part of the data has a room of its own and what the parts before it left over. Its entries take that
// in the order of their interest, so the page has a bound whatever the run holds, and says what was left out.
// Prose may lose its middle, but a command or a path is given whole or not at all.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <span>

#include "harness/base/text.hpp"
#include "harness/model/model_json.hpp"
#include "reports/history/history.hpp"
#include "reports/html/html_report.hpp"

namespace heapstress::html {
namespace {

constexpr size_t kLabelBytes = 60;

// To six significant digits, which keeps the text short.
double rounded(double value) { return std::strtod(fmt::format("{:.6g}", value).c_str(), nullptr); }

Json series_json(const Series& series) {
  Json points = Json::array();
  for (const Point& point : series) points.push_back({rounded(point.x), rounded(point.y)});
  return points;
}

Json phases_json(const PhaseTotals& totals) {
  Json phases = Json::array();
  for (const auto& [name, total_ms] : totals) {
    phases.push_back(Json::array({readable(name, kLabelBytes), rounded(total_ms)}));
  }
  return phases;
}

Json statistics_json(const PauseStatistics& statistics) {
  Json bins = Json::array();
  for (const PauseBin& bin : statistics.histogram) {
    bins.push_back({rounded(bin.from_ms), rounded(bin.to_ms), bin.counts});
  }
  return {{"count", statistics.count},
          {"total_ms", statistics.total_ms},
          {"median_ms", statistics.median_ms},
          {"p99_ms", statistics.p99_ms},
          {"longest_ms", statistics.longest_ms},
          {"histogram", bins},
          {"utilisation", series_json(statistics.utilisation)}};
}

Json timeline_json(const Timeline& timeline) {
  Json pauses = Json::array();
  for (const PauseMark& pause : timeline.pauses) {
    pauses.push_back({rounded(pause.point.x), rounded(pause.point.y), static_cast<int>(pause.kind),
                      pause.gc_id, readable(pause.cause, kLabelBytes)});
  }
  Json cycles = Json::array();
  for (const Stretch& cycle : timeline.marking_cycles) {
    cycles.push_back({rounded(cycle.from_seconds), rounded(cycle.to_seconds)});
  }
  Json workers = Json::array();
  for (const auto& [worker, totals] : timeline.worker_phases)
    workers.push_back({worker, phases_json(totals)});
  return {{"seconds", timeline.seconds},
          {"first_gc_id", timeline.first_gc_id},
          {"used_before", series_json(timeline.used_before)},
          {"used_after", series_json(timeline.used_after)},
          {"committed", series_json(timeline.committed)},
          {"marking_cycles", cycles},
          {"pause_kinds", kPauseKindNames},
          {"pauses", pauses},
          {"statistics", statistics_json(timeline.statistics)},
          {"worker_phases", workers},
          {"pause_phases", phases_json(timeline.pause_phases)},
          {"regions_per_row", timeline.regions.regions_per_row},
          {"region_rows", timeline.regions.rows}};
}

Json charts_json(const CaseCharts& charts) {
  return {{"case", charts.case_place},
          {"run", charts.run},
          {"runs", charts.runs},
          {"timeline", timeline_json(charts.timeline)},
          {"resident", series_json(charts.resident)},
          {"live", series_json(charts.live)},
          {"only_the_end", charts.only_the_end},
          {"problem", readable(charts.problem, kNameBytes)}};
}

// With the scripts, these come to less than 10 MB.
constexpr size_t kRowsRoom = 2'600'000;
constexpr size_t kRerunsRoom = 1'200'000;
constexpr size_t kDetailsRoom = 1'600'000;
constexpr size_t kChartsRoom = 2'000'000;
constexpr size_t kGroupsRoom = 500'000;
constexpr size_t kGroupFindingsRoom = 500'000;
constexpr size_t kTrendsRoom = 400'000;
constexpr size_t kCertificateRoom = 150'000;

constexpr size_t kSummaryBytes = 140;
constexpr size_t kMessageBytes = 4000;
constexpr size_t kOutputBytes = 6000;
constexpr size_t kMostFindings = 12;
constexpr size_t kMostStacks = 24;
constexpr size_t kMostFrames = 40;
constexpr size_t kMostSteps = 200;

// The first `most` of the items, and how many there are.
template <typename Item>
Json first_of(const std::vector<Item>& items, size_t most, const auto& to_json) {
  Json shown = Json::array();
  for (const Item& item : std::span(items).first(std::min(most, items.size())))
    shown.push_back(to_json(item));
  return {{"shown", std::move(shown)}, {"count", items.size()}};
}

Json name_json(const std::string& name) { return readable(name, kNameBytes); }

Json frame_json(const Frame& frame) {
  return {name_json(frame.function), name_json(frame.file), frame.line, frame.inlined};
}

Json stack_json(const ThreadStack& stack) {
  return {{"thread", name_json(stack.thread)}, {"frames", first_of(stack.frames, kMostFrames, frame_json)}};
}

// Threads with the same frames are shown once, so that idle workers do not crowd out the one that matters.
std::vector<ThreadStack> distinct_stacks(const std::vector<ThreadStack>& stacks) {
  std::vector<ThreadStack> distinct;
  for (const ThreadStack& stack : stacks) {
    const auto same = std::ranges::find(distinct, stack.frames, &ThreadStack::frames);
    if (same == distinct.end()) {
      distinct.push_back(stack);
    } else {
      same->thread += ", " + stack.thread;
    }
  }
  return distinct;
}

Json shown_finding_json(const Finding& finding) {
  return {{"kind", name_json(finding.kind)},
          {"grade", name_of(finding.grade)},
          {"message", readable(finding.message, kMessageBytes)},
          {"reproducer", finding.reproducer},
          {"stacks", first_of(distinct_stacks(finding.stacks), kMostStacks, stack_json)},
          {"steps", first_of(finding.steps, kMostSteps, name_json)}};
}

std::string summary_of(const CaseResult& result) {
  const Finding* finding = leading_finding(result);
  if (finding == nullptr || (finding->grade == Grade::kNote && !result.reason.empty())) return result.reason;
  // A signal and an address do not tell one crash from another.
  return finding->kind + ": " + finding->message + (finding->kind == "crash" ? place_of(*finding) : "");
}

// Unpacked by readCases in common.js.
Json row_json(const CaseResult& result) {
  return {
      name_json(result.id),
      name_json(result.allocator),
      name_of(result.verdict),
      std::to_string(result.seed),
      rounded(result.seconds),
      count_in(result.counts, "allocations"),
      count_in(result.counts, "young") + count_in(result.counts, "mixed") + count_in(result.counts, "full"),
      count_in(result.counts, "pause_max_ns"),
      count_in(result.counts, "runs"),
      readable_start(summary_of(result), kSummaryBytes),
      name_json(join(result.keywords)),
      result.reason.starts_with("repeats the ")};
}

Json details_json(const CaseResult& result) {
  std::vector<Finding> findings = result.findings;
  std::stable_partition(findings.begin(), findings.end(), is_fault);
  return {{"reason", readable(result.reason, kMessageBytes)},
          {"findings", first_of(findings, kMostFindings, shown_finding_json)},
          {"output", readable(result.output, kOutputBytes)},
          {"flags", result.flags},
          {"environment", result.environment},
          {"identity", result.identity},
          {"counts", result.counts},
          {"files", result.files},
          {"peak_resident_bytes", result.peak_resident_bytes}};
}

// Entries are [place, value]. Building one costs time, so a list ends after some that did not fit.
Json fitting_entries(const std::vector<size_t>& places, Room& room, const auto& to_json) {
  int misses_left = 50;
  Json entries = Json::array();
  for (const size_t place : places) {
    Json value = to_json(place);
    if (value.is_null()) continue;
    if (room.take(value)) {
      entries.push_back({place, std::move(value)});
    } else if (--misses_left == 0) {
      break;
    }
  }
  return entries;
}

// The first items that fit, and how many there are.
Json fitting_list(Json items, Room& room) {
  Json shown = Json::array();
  for (Json& item : items) {
    if (room.take(item)) shown.push_back(std::move(item));
  }
  return {{"shown", std::move(shown)}, {"count", items.size()}};
}

Json groups_json(const RunResult& run, Room& findings_room) {
  std::map<std::string_view, size_t> case_places;
  for (size_t place = 0; place < run.cases.size(); ++place) case_places.emplace(run.cases[place].id, place);
  std::vector<const FailureGroup*> groups;
  for (const FailureGroup& group : run.failures) groups.push_back(&group);
  std::ranges::stable_sort(groups, {},
                           [](const auto* group) { return std::pair(group->state, ~group->hits); });

  Room groups_room(kGroupsRoom);
  Json shown = Json::array();
  for (const FailureGroup* group : groups) {
    const std::vector<std::string> cases(group->cases.begin(), group->cases.end());
    Json json = {{"signature", name_json(group->signature)},
                 {"state", name_of(group->state)},
                 {"message", readable(group->message, 2 * kNameBytes)},
                 {"first_seen", name_json(group->first_seen)},
                 {"last_seen", name_json(group->last_seen)},
                 {"first_build_id", name_json(group->first_build_id)},
                 {"hits", group->hits},
                 {"attempts", group->attempts},
                 {"cases", first_of(cases, kMostFindings, name_json)},
                 {"rerun", group->rerun}};
    const auto place = case_places.find(group->case_id);
    if (place != case_places.end()) json["case"] = place->second;
    if (!groups_room.take(json)) continue;
    if (place != case_places.end()) {
      const auto& findings = run.cases[place->second].findings;
      const auto finding = std::ranges::find(findings, group->signature, &Finding::signature);
      Json evidence = finding != findings.end() ? shown_finding_json(*finding) : Json();
      if (findings_room.take(evidence)) json["finding"] = std::move(evidence);
    }
    shown.push_back(std::move(json));
  }
  return {{"shown", std::move(shown)}, {"count", groups.size()}};
}

// One item for each case.
Json trends_json(const RunResult& run, Room& room) {
  enum Rank { kWorse, kBetter, kSteady, kFirstNight };
  struct CaseTrends {
    Rank rank = kFirstNight;
    Json measures = Json::array();
  };
  std::map<std::string, CaseTrends> by_case;
  for (const Trend& trend : run.trends) {
    Json points = Json::array();
    for (const TrendPoint& point : trend.points) {
      points.push_back(Json::array({name_json(point.night), rounded(point.value)}));
    }
    CaseTrends& trends = by_case[trend.case_id];
    if (trend.points.size() > 1) trends.rank = std::min(trends.rank, kSteady);
    if (!trend.change.empty())
      trends.rank = std::min(trends.rank, trend.change == "worse" ? kWorse : kBetter);
    trends.measures.push_back({{"name", name_json(trend.measure)},
                               {"change", name_json(trend.change)},
                               {"points", std::move(points)}});
  }
  Json items = Json::array();
  for (const Rank rank : {kWorse, kBetter, kSteady, kFirstNight}) {
    for (auto& [id, trends] : by_case) {
      if (trends.rank == rank)
        items.push_back({{"id", name_json(id)}, {"measures", std::move(trends.measures)}});
    }
  }
  return fitting_list(std::move(items), room);
}

// Findings are shown with their cases, so only their kinds stay, each with a reproducer.
Json shown_certificate_json(const std::string& text) {
  if (text.empty()) return nullptr;
  Json certificate = parse_json(text);
  for (Json& requirement : certificate["requirements"]) {
    std::map<std::string, std::string> kinds;
    for (const Json& finding : requirement["findings"]) {
      if (finding.at("grade") != "note") kinds.emplace(finding.at("kind"), finding.value("reproducer", ""));
    }
    requirement["findings"] = kinds;
    requirement.erase("seeds");
    Json work = Json::object();
    for (const char* name :
         {"allocations", "refusals", "threads", "forks", "checkpoints", "young", "mixed", "full"}) {
      if (requirement["work"].value(name, uint64_t{0}) != 0) work[name] = requirement["work"][name];
    }
    requirement["work"] = work;
  }
  return Room(kCertificateRoom).take(certificate) ? certificate : Json{{"too_large", true}};
}

}  // namespace

const Finding* leading_finding(const CaseResult& result) {
  if (const Finding* fault = deciding_finding(result)) return fault;
  return result.findings.empty() ? nullptr : &result.findings.front();
}

std::string page_data(const RunResult& run, const Attachments& attachments) {
  const std::vector<size_t> places = cases_by_interest(run);
  const auto row = [&](size_t place) { return row_json(run.cases[place]); };
  const auto details = [&](size_t place) { return details_json(run.cases[place]); };
  const auto rerun = [&](size_t place) {
    return run.cases[place].rerun.empty() ? Json() : Json(run.cases[place].rerun);
  };
  Json charts = Json::array();
  for (const CaseCharts& one : attachments.charts) charts.push_back(charts_json(one));

  Json data = {{"seconds", run.seconds},
               {"nightly", run.nightly},
               {"folder", shell_words({attachments.folder})},
               {"fewest_trend_nights", kFewestTrendNights},
               {"case_count", run.cases.size()},
               {"failure_count", std::ranges::count_if(run.cases, is_failure, &CaseResult::verdict)},
               {"chartable_count", attachments.chartable_cases}};
  Room room(kTrendsRoom);
  data["trends"] = trends_json(run, room);
  data["groups"] = groups_json(run, room.widen(kGroupFindingsRoom));
  data["charts"] = fitting_list(std::move(charts), room.widen(kChartsRoom));
  data["rows"] = fitting_entries(places, room.widen(kRowsRoom), row);
  data["reruns"] = fitting_entries(places, room.widen(kRerunsRoom), rerun);
  data["details"] = fitting_entries(places, room.widen(kDetailsRoom), details);
  data["certificate"] = shown_certificate_json(attachments.certificate_json);
  return script_json(data);
}

}  // namespace heapstress::html
