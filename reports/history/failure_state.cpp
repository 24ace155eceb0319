// A failure that did not appear tonight is called fixed only on evidence, since a rare race is absent on most
// nights. Either its seeds, which never passed before, pass on another build; or its cases have passed so
// often since its last hit that, at the rate it had, luck is an unlikely reason.

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "reports/history/history.hpp"

namespace heapstress {
namespace {

constexpr double kLargestChanceOfLuck = 0.05;

// Whether one seed both failed and passed on one build.
bool is_flaky(const Episode& nights) {
  std::map<std::tuple<std::string, std::string, uint64_t>, FailingSeed> sums;
  for (const FailureGroup& night : nights) {
    for (const FailingSeed& seed : night.seeds) {
      FailingSeed& sum = sums[{night.build_id, seed.case_id, seed.seed}];
      sum.hits += seed.hits;
      sum.passes += seed.passes;
      if (sum.hits > 0 && sum.passes > 0) return true;
    }
  }
  return false;
}

double chance_of_luck(const Episode& nights) {
  double hits = 0;
  double attempts_until_last_hit = 1;  // one more than seen, so that a short record proves little
  double passes_since = 0;
  for (const FailureGroup& night : nights) {
    passes_since += static_cast<double>(night.attempts);
    if (night.hits == 0) continue;
    hits += static_cast<double>(night.hits);
    attempts_until_last_hit += std::exchange(passes_since, 0);
  }
  return std::pow(1 - hits / attempts_until_last_hit, passes_since);
}

bool all_seeds_passed(const FailureGroup& night) {
  return !night.seeds.empty() && std::all_of(night.seeds.begin(), night.seeds.end(),
                                             [](const FailingSeed& seed) { return seed.passes > 0; });
}

}  // namespace

FailureGroup carried_over(const Episode& earlier) {
  FailureGroup failure{.signature = earlier.front().signature,
                       .state = FailureState::kKnown,
                       .first_seen = earlier.front().first_seen,
                       .first_build_id = earlier.front().first_build_id};
  for (const FailureGroup& night : earlier) {
    failure.cases.insert(night.cases.begin(), night.cases.end());
    if (night.hits == 0) continue;
    failure.message = night.message;
    failure.rerun = night.rerun;
    failure.last_seen = night.last_seen;
    failure.seeds.clear();
    for (const FailingSeed& seed : night.seeds) {
      if (seed.hits > 0) failure.seeds.push_back({seed.case_id, seed.seed});
    }
  }
  return failure;
}

FailureState state_of(const FailureGroup& tonight, const Episode& earlier) {
  if (earlier.empty()) return FailureState::kNew;
  Episode nights = earlier;
  nights.push_back(tonight);
  const bool flaky = is_flaky(nights);
  if (tonight.hits == 0 &&
      (chance_of_luck(nights) < kLargestChanceOfLuck || (!flaky && all_seeds_passed(tonight)))) {
    return FailureState::kFixed;
  }
  return flaky ? FailureState::kFlaky : FailureState::kKnown;
}

}  // namespace heapstress
