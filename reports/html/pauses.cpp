#include <algorithm>
#include <cmath>

#include "reports/html/timeline.hpp"

namespace heapstress::html {
namespace {

constexpr double kBinsPerDecade = 8;
constexpr int kUtilisationWindows = 48;

double milliseconds(uint64_t ns) { return static_cast<double>(ns) / 1e6; }

int bin_of(uint64_t duration_ns) {
  constexpr uint64_t kShortestNs = 100;
  return static_cast<int>(std::log10(std::max(duration_ns, kShortestNs)) * kBinsPerDecade);
}

double start_of_bin_ms(int bin) { return std::pow(10, bin / kBinsPerDecade) / 1e6; }

std::vector<PauseBin> histogram_of(const std::vector<Pause>& pauses, int first_bin, int last_bin) {
  std::vector<PauseBin> bins;
  for (int bin = first_bin; bin <= last_bin; ++bin) {
    bins.push_back({start_of_bin_ms(bin), start_of_bin_ms(bin + 1)});
  }
  for (const Pause& pause : pauses) {
    ++bins[bin_of(pause.duration_ns) - first_bin].counts[static_cast<size_t>(pause.kind)];
  }
  return bins;
}

std::vector<Pause> without_overlaps(const std::vector<Pause>& pauses) {
  std::vector<Pause> joined;
  for (const Pause& pause : pauses) {
    if (joined.empty() || pause.start_ns > joined.back().end_ns()) {
      joined.push_back(pause);
    } else if (pause.end_ns() > joined.back().end_ns()) {
      joined.back().duration_ns = pause.end_ns() - joined.back().start_ns;
    }
  }
  return joined;
}

// From the longest pause, where utilisation is zero, to the whole span.
Series utilisation_curve(const std::vector<Pause>& pauses, uint64_t longest_ns, uint64_t span_ns) {
  Series curve;
  if (longest_ns == 0 || span_ns <= longest_ns) return curve;
  const double ratio = static_cast<double>(span_ns) / static_cast<double>(longest_ns);
  for (int step = 0; step <= kUtilisationWindows; ++step) {
    const double factor = std::pow(ratio, static_cast<double>(step) / kUtilisationWindows);
    const auto window_ns = static_cast<uint64_t>(static_cast<double>(longest_ns) * factor);
    curve.push_back({milliseconds(window_ns), minimum_utilisation(pauses, window_ns)});
  }
  return curve;
}

}  // namespace

// Some worst window starts with a pause: sliding one right through a gap, or left to the start of the pause
// that it begins in, never lessens its paused time.
double minimum_utilisation(const std::vector<Pause>& pauses, uint64_t window_ns) {
  uint64_t worst_ns = 0;
  uint64_t begun_ns = 0;  // the whole of each pause that begins in the window
  size_t next = 0;
  for (const Pause& first : pauses) {
    const uint64_t end_ns = first.start_ns + window_ns;
    while (next < pauses.size() && pauses[next].start_ns <= end_ns) begun_ns += pauses[next++].duration_ns;
    const uint64_t overhang_ns = std::max(pauses[next - 1].end_ns(), end_ns) - end_ns;
    worst_ns = std::max(worst_ns, begun_ns - overhang_ns);
    begun_ns -= first.duration_ns;
  }
  return 1 - static_cast<double>(worst_ns) / static_cast<double>(window_ns);
}

PauseStatistics statistics_of(const std::vector<Pause>& pauses, uint64_t span_ns) {
  if (pauses.empty()) return {};
  std::vector<uint64_t> durations_ns;
  uint64_t total_ns = 0;
  for (const Pause& pause : pauses) {
    durations_ns.push_back(pause.duration_ns);
    total_ns += pause.duration_ns;
  }
  std::ranges::sort(durations_ns);
  const auto percentile_ms = [&](size_t percent) {  // by nearest rank
    return milliseconds(durations_ns[(durations_ns.size() * percent + 99) / 100 - 1]);
  };
  return {.count = pauses.size(),
          .total_ms = milliseconds(total_ns),
          .median_ms = percentile_ms(50),
          .p99_ms = percentile_ms(99),
          .longest_ms = percentile_ms(100),
          .histogram = histogram_of(pauses, bin_of(durations_ns.front()), bin_of(durations_ns.back())),
          .utilisation = utilisation_curve(without_overlaps(pauses), durations_ns.back(), span_ns)};
}

}  // namespace heapstress::html
