#include "allocators/g1/heap/eden.hpp"

namespace heapstress::g1 {

Extent Eden::allocate(size_t least_bytes, size_t most_bytes) {
  while (true) {
    Region* region = current_.load(std::memory_order_acquire);
    if (region != nullptr) {
      if (const Extent extent = heap_.regions.allocate_in(*region, least_bytes, most_bytes)) return extent;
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

Extent Eden::allocate_humongous(size_t object_bytes, Urgency urgency) {
  if (urgency == Urgency::kNormal && !leaves_copy_reserve(heap_.regions.regions_for(object_bytes))) return {};
  return heap_.take_humongous(object_bytes);
}

void Eden::set_limits(uint32_t target_regions, uint32_t copy_reserve_regions) {
  target_regions_ = target_regions;
  copy_reserve_regions_ = copy_reserve_regions;
}

std::vector<Region*> Eden::take_regions() {
  current_.store(nullptr, std::memory_order_relaxed);
  return std::exchange(regions_, {});
}

}  // namespace heapstress::g1
