// Tells a collector that collects for ever from one that is only slow.
//
// It looks at counts, a few times a second, and at no clock. So neither a busy machine nor a suspension can
// raise the alarm: both slow the collections down along with the workload. A forced collection is a step of
// the workload, and so is no alarm either.
#pragma once

#include <cstdint>
#include <optional>

namespace heapstress {

class ThrashingDetector {
 public:
  struct Look {
    uint64_t steps = 0;        // that the workload has taken
    uint64_t collections = 0;  // that the collector has begun
    bool is_waiting = false;   // some mutator is inside the plugin, so the workload is not idle by choice
  };

  static constexpr uint32_t kLeastLooks = 15;  // that each saw a new collection
  static constexpr uint64_t kLeastCollections = 30;
  static constexpr uint64_t kMostCollectionsForStep = 1000;

  // If the collector is thrashing, how many steps and collections there have been since it began to.
  std::optional<Look> look(const Look& now) {
    const Look since{now.steps - start_.steps, now.collections - start_.collections};
    if (!now.is_waiting || since.steps > since.collections / kMostCollectionsForStep) {
      start_ = now;
      looks_ = 0;
    } else if (now.collections != last_collections_) {
      ++looks_;
    }
    last_collections_ = now.collections;
    if (looks_ < kLeastLooks || since.collections < kLeastCollections) return std::nullopt;
    return since;
  }

 private:
  Look start_;
  uint64_t last_collections_ = 0;
  uint32_t looks_ = 0;
};

}  // namespace heapstress
