#include "reports/html/html_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <kainjow/mustache.hpp>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "harness/model/model_json.hpp"
#include "reports/html/assets.hpp"
#include "reports/html/page_data.hpp"
#include "reports/html/page_text.hpp"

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

}  // namespace heapstress::html
