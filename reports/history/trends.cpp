// Tonight's value is a change if it lies outside the 99.9% prediction interval of the earlier nights, and a
// tenth or more from their mean. Both are taken on logarithms, as these measures vary by factors.

#include <cmath>

#include "reports/history/history.hpp"

namespace heapstress {
namespace {

constexpr double kSmallestFactor = 1.1;
// Student's t at 0.9995, for samples of kFewestTrendNights to kTrendNights.
constexpr double kStudentT[] = {8.610, 6.869, 5.959, 5.408, 5.041, 4.781, 4.587, 4.437, 4.318, 4.221};
static_assert(std::size(kStudentT) == kTrendNights - kFewestTrendNights + 1);

struct Measure {
  const char* name;
  bool more_is_better;
  double (*of)(const CaseResult&);
};

double amount(const CaseResult& sum, const char* name) {
  return static_cast<double>(count_in(sum.counts, name));
}

constexpr Measure kMeasures[] = {
    {"allocations_per_second", true,
     [](const CaseResult& sum) { return amount(sum, "allocations") / sum.seconds; }},
    {"mean_pause_ms", false,
     [](const CaseResult& sum) {
       return amount(sum, "pause_total_ns") / amount(sum, "event.jdk.GarbageCollection") / 1e6;
     }},
    {"longest_pause_ms", false, [](const CaseResult& sum) { return amount(sum, "pause_max_ns") / 1e6; }},
};

std::string change_in(const std::vector<TrendPoint>& points, bool more_is_better) {
  const size_t earlier = points.size() - 1;
  if (earlier < kFewestTrendNights) return "";
  const auto count = static_cast<double>(earlier);
  double mean = 0;
  for (size_t night = 0; night < earlier; ++night) mean += std::log(points[night].value) / count;
  double variance = 0;
  for (size_t night = 0; night < earlier; ++night) {
    variance += std::pow(std::log(points[night].value) - mean, 2) / (count - 1);
  }
  const double t = kStudentT[std::min(earlier, kTrendNights) - kFewestTrendNights];
  const double noise = std::max(t * std::sqrt(variance * (1 + 1 / count)), std::log(kSmallestFactor));
  const double shift = std::log(points.back().value) - mean;
  if (std::abs(shift) <= noise) return "";
  return (shift > 0) == more_is_better ? "better" : "worse";
}

}  // namespace

std::vector<Trend> trends_of(const std::vector<NightOfCase>& nights) {
  std::vector<Trend> trends;
  for (const Measure& measure : kMeasures) {
    if (!std::isnormal(measure.of(nights.back().sum))) continue;
    Trend trend{.case_id = nights.back().sum.id, .measure = measure.name};
    for (const auto& [night, sum] : nights) {
      if (std::isnormal(measure.of(sum))) trend.points.push_back({night, measure.of(sum)});
    }
    trend.change = change_in(trend.points, measure.more_is_better);
    trends.push_back(std::move(trend));
  }
  return trends;
}

}  // namespace heapstress
