#include "reports/html/html_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <kainjow/mustache.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <tuple>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/base/units.hpp"
#include "harness/model/model_json.hpp"
#include "harness/trace/jfr/reader.hpp"
#include "reports/html/assets.hpp"

namespace heapstress::html {
namespace {

using TemplateData = kainjow::mustache::data;

// Failures of one sort are probably one bug.
std::string sort_of_failure(const CaseResult& result) {
  std::string sort = fmt::format("{} {}", result.allocator, name_of(result.verdict));
  if (const Finding* finding = leading_finding(result)) {
    sort += " " + finding->kind;
    const bool has_frame = !finding->stacks.empty() && !finding->stacks[0].frames.empty();
    if (has_frame) sort += " " + finding->stacks[0].frames[0].function;
  }
  return sort;
}

TemplateData verdict_totals(const RunResult& run) {
  std::map<Verdict, size_t> counts;
  for (const CaseResult& result : run.cases) ++counts[result.verdict];
  TemplateData totals(TemplateData::type::list);
  for (const auto& [verdict, count] : counts) {
    TemplateData total("verdict", std::string(name_of(verdict)));
    total.set("count", std::to_string(count));
    totals.push_back(total);
  }
  return totals;
}

// The report follows every command, so what it reads is bounded: in bytes rather than in time, so that the
// same folder always gives the same page. Short recordings are read whole, and the long ones share the rest
// equally. Of those the end is read, as that is where a failure lies.

namespace fs = std::filesystem;

constexpr size_t kMostChartedCases = 48;
constexpr uint64_t kRecordingBytesToRead = 48 * kMiB;

struct ChartSource {
  size_t case_place = 0;
  fs::path file;
  bool is_recording = false;
  uint64_t bytes = 0;
  size_t run = 1, runs = 1;
};

std::vector<ChartSource> find_chart_sources(const RunResult& run, const fs::path& result_folder) {
  std::vector<ChartSource> sources;
  for (const size_t place : cases_by_interest(run)) {
    // A case of several runs has numbered roles too, as "jfr.2", and a folder for each run.
    std::vector<ChartSource> runs;
    for (const auto& [role, file] : run.cases[place].files) {
      const std::string_view kind = split(role, '.').front();
      if (kind != "jfr" && kind != "footprint") continue;
      std::error_code not_a_file;
      const uint64_t bytes = fs::file_size(result_folder / file, not_a_file);
      if (!not_a_file) runs.push_back({place, result_folder / file, kind == "jfr", bytes});
    }
    std::ranges::sort(runs, [](const ChartSource& first, const ChartSource& second) {
      return strverscmp(first.file.parent_path().c_str(), second.file.parent_path().c_str()) < 0;
    });
    for (size_t index = 0; index < runs.size(); ++index) {
      sources.push_back(runs[index]);
      sources.back().run = index + 1;
      sources.back().runs = runs.size();
    }
  }
  return sources;
}

uint64_t bytes_for_each(std::vector<ChartSource> sources) {
  std::ranges::sort(sources, {}, &ChartSource::bytes);
  uint64_t bytes_left = kRecordingBytesToRead;
  for (size_t done = 0; done < sources.size(); ++done) {
    const uint64_t share = bytes_left / (sources.size() - done);
    if (sources[done].bytes > share) return share;
    bytes_left -= sources[done].bytes;
  }
  return kRecordingBytesToRead;
}

void read_recording(const ChartSource& source, uint64_t bytes_to_read, CaseCharts& charts) {
  TimelineBuilder builder;
  try {
    std::ifstream in(source.file, std::ios::binary);
    if (!in) throw jfr::FormatError("it cannot be opened");
    const uint64_t start = jfr::start_of_chunk(in, source.bytes - std::min(source.bytes, bytes_to_read));
    charts.only_the_end = start != 0;
    in.seekg(static_cast<std::streamoff>(start));
    jfr::Reader(TimelineBuilder::wanted_types()).read(in, [&](const Event& event) { builder.add(event); });
  } catch (const jfr::FormatError& error) {
    charts.problem = error.what();
  } catch (const std::out_of_range& missing_field) {
    charts.problem = missing_field.what();
  }
  charts.timeline = builder.finish();
}

void read_footprint(const ChartSource& source, CaseCharts& charts) {
  try {
    if (source.bytes > kMiB) throw FileError("it is larger than 1 MiB");
    const Json footprint = parse_json(read_file(source.file));
    for (const Json& sample : footprint.at("samples")) {
      const auto seconds = sample.at("seconds").get<double>();
      charts.resident.push_back({seconds, sample.at("resident_bytes").get<double>()});
      charts.live.push_back({seconds, sample.at("live_bytes").get<double>()});
    }
  } catch (const FileError& error) {
    charts.problem = error.what();
  } catch (const Json::exception& error) {
    charts.problem = error.what();
  }
  charts.resident = thinned(charts.resident, kTimeSlices);
  charts.live = thinned(charts.live, kTimeSlices);
}

}  // namespace

std::vector<size_t> cases_by_interest(const RunResult& run) {
  enum Rank { kFirstOfItsSort, kRepeatedFailure, kPass, kDidNotRun };
  std::set<std::string> sorts;
  std::vector<std::tuple<Rank, uint64_t, double>> keys;
  for (const CaseResult& result : run.cases) {
    if (is_failure(result.verdict)) {
      const bool is_first = sorts.insert(sort_of_failure(result)).second;
      keys.emplace_back(is_first ? kFirstOfItsSort : kRepeatedFailure, 0, 0);
    } else {
      const Rank rank = result.verdict == Verdict::kPassed ? kPass : kDidNotRun;
      keys.emplace_back(rank, UINT64_MAX - count_in(result.counts, "pause_max_ns"), -result.seconds);
    }
  }
  std::vector<size_t> places(keys.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, [&](size_t place) { return keys[place]; });
  return places;
}

std::string html_report(const RunResult& run, const Attachments& attachments) {
  constexpr size_t kCommandLineBytes = 4000;
  TemplateData data;
  data.set("command", readable(run.command, kNameBytes));
  data.set("command_line", readable(run.command_line, kCommandLineBytes));
  data.set("verdict", std::string(name_of(run.verdict)));
  data.set("incomplete", !run.complete);
  data.set("host", readable(run.host, kNameBytes));
  data.set("started", readable(run.started, kNameBytes));
  data.set("version", readable(run.version, kNameBytes));
  if (run.shard.count != 0) data.set("shard", fmt::format("{}/{}", run.shard.index, run.shard.count));
  data.set("totals", verdict_totals(run));
  data.set("chart_licence", kChartLicence);
  // The template takes these four unescaped.
  data.set("data", page_data(run, attachments));
  data.set("style", kPageStyle);
  data.set("chart_library", kChartLibrary);
  data.set("script", kPageScript);
  return kainjow::mustache::mustache(kPageTemplate).render(data);
}

void write_html_file(const RunResult& run, const fs::path& result_folder) {
  std::vector<ChartSource> sources = find_chart_sources(run, result_folder);
  Attachments attachments{.chartable_cases = sources.size(), .folder = result_folder};
  sources.resize(std::min(sources.size(), kMostChartedCases));
  const uint64_t bytes_to_read = bytes_for_each(sources);
  for (const ChartSource& source : sources) {
    CaseCharts& charts = attachments.charts.emplace_back(
        CaseCharts{.case_place = source.case_place, .run = source.run, .runs = source.runs});
    if (source.is_recording) {
      read_recording(source, bytes_to_read, charts);
    } else {
      read_footprint(source, charts);
    }
  }
  const fs::path certificate = result_folder / "certificate.json";
  if (fs::exists(certificate)) attachments.certificate_json = read_file(certificate);
  write_file(result_folder / "report.html", html_report(run, attachments));
}

}  // namespace heapstress::html
