#include "allocators/kit/report/mmu_tracker.hpp"

#include <algorithm>

namespace heapstress::kit {

uint64_t MmuTracker::add_pause(uint64_t start_ns, uint64_t end_ns) {
  pauses_.push_back({start_ns, end_ns});
  total_ns_ += end_ns - start_ns;
  const uint64_t edge_ns = end_ns - std::min(end_ns, window_ns_);
  while (pauses_.front().end_ns < edge_ns) {
    total_ns_ -= pauses_.front().end_ns - pauses_.front().start_ns;
    pauses_.pop_front();
  }
  const uint64_t oldest_ns = pauses_.front().start_ns;
  return total_ns_ - (std::max(edge_ns, oldest_ns) - oldest_ns);
}

uint64_t MmuTracker::delay_ns(uint64_t now_ns, uint64_t pause_ns, uint64_t budget_ns) const {
  pause_ns = std::min(pause_ns, budget_ns);
  uint64_t spare_ns = budget_ns - pause_ns;
  // Going back in time, find the moment at which the budget runs out. The window must start no earlier.
  for (auto pause = pauses_.rbegin(); pause != pauses_.rend(); ++pause) {
    const uint64_t length_ns = pause->end_ns - pause->start_ns;
    if (length_ns > spare_ns) {
      const uint64_t earliest_end_ns = pause->end_ns - spare_ns + window_ns_;
      return earliest_end_ns - std::min(earliest_end_ns, now_ns + pause_ns);
    }
    spare_ns -= length_ns;
  }
  return 0;
}

}  // namespace heapstress::kit
