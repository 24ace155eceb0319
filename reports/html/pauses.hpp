#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "reports/html/series.hpp"

// Statistics of a recording's pauses. They are taken before any thinning.
namespace heapstress::html {

enum class PauseKind { kYoung, kMixed, kMarking, kFull, kOther };
constexpr std::array kPauseKindNames{"Young", "Mixed", "Remark, cleanup", "Full", "Other"};

struct Pause {
  uint64_t start_ns = 0;
  uint64_t duration_ns = 0;
  uint64_t gc_id = 0;
  PauseKind kind = PauseKind::kOther;

  uint64_t end_ns() const { return start_ns + duration_ns; }
};

struct PauseBin {
  double from_ms = 0;
  double to_ms = 0;
  std::array<uint64_t, kPauseKindNames.size()> counts{};
};

struct PauseStatistics {
  uint64_t count = 0;
  double total_ms = 0;
  double median_ms = 0;
  double p99_ms = 0;
  double longest_ms = 0;
  std::vector<PauseBin> histogram;  // of equal widths on a logarithmic scale
  Series utilisation;               // window in milliseconds, and minimum mutator utilisation
};

// `pauses` are in the order of their starts, and lie within a stretch of `span_ns`.
PauseStatistics statistics_of(const std::vector<Pause>& pauses, uint64_t span_ns);

// The least share of any window that was not paused. `pauses` are in order, and do not overlap.
double minimum_utilisation(const std::vector<Pause>& pauses, uint64_t window_ns);

}  // namespace heapstress::html
