#pragma once

#include <cstdint>

namespace heapstress::subject {

// Measures how long a process has had the chance to make progress and made none. Time in which it only waited
// for a core does not count, so a busy machine cannot make a slow process look hung.
class StallClock {
 public:
  void restart() { *this = {}; }
  // Call at short intervals while `process` makes no progress.
  double advance_seconds(int process);

 private:
  double stalled_seconds_ = 0;
  double last_cpu_seconds_ = 0;
  uint64_t last_ns_ = 0;
};

}  // namespace heapstress::subject
