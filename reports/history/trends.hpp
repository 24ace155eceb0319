#pragma once

#include <string>
#include <vector>

#include "harness/model/run_result.hpp"

namespace heapstress {

constexpr size_t kTrendNights = 14;       // earlier ones
constexpr size_t kFewestTrendNights = 5;  // with fewer, no change is flagged

struct NightOfCase {
  std::string night;
  CaseResult sum;
};

// Throughput and pause times of one case, from its nights: oldest first, and ending with tonight.
std::vector<Trend> trends_of(const std::vector<NightOfCase>& nights);

}  // namespace heapstress
