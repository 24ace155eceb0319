#include "reports/html/chart_data.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "reports/html/page_text.hpp"

namespace heapstress::html {
namespace {

constexpr size_t kLabelBytes = 60;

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

}  // namespace

double rounded(double value) { return std::strtod(fmt::format("{:.6g}", value).c_str(), nullptr); }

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

}  // namespace heapstress::html
