#pragma once

#include <cstdint>
#include <deque>

namespace heapstress::kit {

// Pause time within a sliding window. Pauses arrive in order and do not overlap; any one clock will do.
class MmuTracker {
 public:
  explicit MmuTracker(uint64_t window_ns) : window_ns_(window_ns) {}

  // Returns the pause time in the window that ends with this pause. One across its edge counts in part.
  uint64_t add_pause(uint64_t start_ns, uint64_t end_ns);
  // How long after `now_ns` a pause of `pause_ns` must wait to keep its window within `budget_ns`.
  uint64_t delay_ns(uint64_t now_ns, uint64_t pause_ns, uint64_t budget_ns) const;

 private:
  struct Pause {
    uint64_t start_ns, end_ns;
  };

  uint64_t window_ns_;
  std::deque<Pause> pauses_;
  uint64_t total_ns_ = 0;  // of pauses_
};

}  // namespace heapstress::kit
