#include "reports/console/night_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/model/model_json.hpp"

namespace heapstress {
namespace {

std::string failure_text(const FailureGroup& failure) {
  const bool comes_and_goes = std::ranges::any_of(
      failure.seeds, [](const FailingSeed& seed) { return seed.hits > 0 && seed.passes > 0; });
  return fmt::format(
      "{:<6} {}\n       {} of {} runs{}; first seen {} on build {:.12}, last seen {}\n       rerun: {}\n",
      name_of(failure.state), failure.signature, failure.hits, failure.attempts,
      comes_and_goes ? ", and flaky on one seed" : "", failure.first_seen, failure.first_build_id,
      failure.last_seen, failure.rerun);
}

}  // namespace

std::string night_text(const RunResult& night) {
  std::string text;
  for (const auto state :
       {FailureState::kNew, FailureState::kKnown, FailureState::kFlaky, FailureState::kFixed}) {
    for (const FailureGroup& failure : night.failures) {
      if (failure.state == state) text += failure_text(failure);
    }
  }
  for (const Trend& trend : night.trends) {
    if (trend.change.empty()) continue;
    double earlier_mean = 0;
    for (size_t index = 0; index + 1 < trend.points.size(); ++index) {
      earlier_mean += trend.points[index].value / static_cast<double>(trend.points.size() - 1);
    }
    text += fmt::format("{:<6} {}: {} is {:.3g}, after a mean of {:.3g}\n", trend.change, trend.case_id,
                        trend.measure, trend.points.back().value, earlier_mean);
  }
  return text.empty() ? "" : "\n" + text + "\n";
}

}  // namespace heapstress
