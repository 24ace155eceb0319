#pragma once

#include "allocators/g1/heap/heap.hpp"

namespace heapstress::g1 {

/// The memory that mutators may take before the next pause. A lock is needed only to start a new region.
class Eden {
 public:
  /// Just after a pause, a request may use the regions that are kept for the next one to copy into.
  enum class Urgency { kNormal, kAfterPause };

  explicit Eden(Heap& heap) : heap_(heap) {}

  // ---- From any thread. The memory is not yet zeroed. Null means that a pause is due. ----
  Range allocate(size_t least_bytes, size_t most_bytes) {
    while (true) {
      Region* region = current_.load(std::memory_order_acquire);
      if (region != nullptr) {
        if (const Range range = heap_.regions.allocate_in(*region, least_bytes, most_bytes)) return range;
      }
      const std::lock_guard lock(mutex_);
      if (current_.load(std::memory_order_relaxed) != region) continue;
      if (!regions_.empty() && (regions_.size() >= target_regions_ || !leaves_copy_reserve(1))) return {};
      region = heap_.take_region(RegionType::kEden);
      if (region == nullptr) return {};
      regions_.push_back(region);
      current_.store(region, std::memory_order_release);
    }
  }

  Range allocate_humongous(size_t object_bytes, Urgency urgency) {
    if (urgency == Urgency::kNormal && !leaves_copy_reserve(heap_.regions.regions_for(object_bytes)))
      return {};
    return heap_.take_humongous(object_bytes);
  }

  uint32_t target_regions() const { return target_regions_; }

  // ---- With the world stopped. ----
  void set_limits(uint32_t target_regions, uint32_t copy_reserve_regions) {
    target_regions_ = target_regions;
    copy_reserve_regions_ = copy_reserve_regions;
  }

  /// Hands over all its regions, and is then empty.
  std::vector<Region*> take_regions() {
    assert(kit::world_is_stopped());
    current_.store(nullptr, std::memory_order_relaxed);
    return std::exchange(regions_, {});
  }

 private:
  bool leaves_copy_reserve(size_t regions) const {
    return heap_.regions.count(RegionType::kFree) >= regions + copy_reserve_regions_;
  }

  Heap& heap_;
  std::atomic<Region*> current_ = nullptr;
  std::mutex mutex_;
  std::vector<Region*> regions_;
  uint32_t target_regions_ = 1, copy_reserve_regions_ = 0;
};

}  // namespace heapstress::g1
