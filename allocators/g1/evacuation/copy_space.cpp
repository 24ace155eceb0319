#include "allocators/g1/evacuation/copy_space.hpp"

namespace heapstress::g1 {

CopySpace::CopySpace(Heap& heap, RegionType type, size_t max_regions, Region* first)
    : heap_(heap), type_(type), max_regions_(max_regions) {
  if (first != nullptr) regions_.push_back(first);
}

Extent CopySpace::allocate(size_t least_bytes, size_t most_bytes) {
  const std::lock_guard lock(mutex_);
  if (!regions_.empty()) {
    if (const Extent extent = heap_.regions.allocate_in(*regions_.back(), least_bytes, most_bytes))
      return extent;
  }
  Region* region = regions_.size() < max_regions_ ? heap_.take_region(type_) : nullptr;
  if (region == nullptr) return {};
  regions_.push_back(region);
  return heap_.regions.allocate_in(*region, least_bytes, most_bytes);
}

void CopySpace::give_back(Extent unused) {
  const std::lock_guard lock(mutex_);
  Region& region = heap_.regions.containing(unused.start);
  if (region.top() == unused.end) return heap_.regions.set_top(region, unused.start);
  kit::write_filler(unused.start, unused.bytes());
  if (type_ == RegionType::kOld) heap_.starts.record(unused.start, unused.end);
}

Address CopyBuffer::refill_and_allocate(size_t bytes) {
  if (bytes >= refused_bytes_) return 0;
  // An object that would waste much of a buffer gets memory of its own.
  const bool is_large = bytes > next_bytes_ / 8;
  const Extent extent =
      is_large ? space_.allocate(bytes, bytes) : space_.allocate(bytes + kReserveBytes, next_bytes_);
  next_bytes_ = std::min(next_bytes_ * 2, kLargestBytes);
  if (!extent) {
    refused_bytes_ = bytes;
  } else if (!is_large) {
    retire();
    start_ = extent.start;
    cursor_ = extent.start + bytes;
    limit_ = extent.end - kReserveBytes;
  }
  return extent.start;
}

void CopyBuffer::undo(Address start, size_t bytes) {
  // Memory of its own may end just where an empty buffer starts, in the next region.
  if (start >= start_ && start + bytes == cursor_) {
    cursor_ = start;
  } else {
    space_.give_back({start, start + bytes});
  }
}

void CopyBuffer::retire() {
  if (limit_ != 0) space_.give_back({cursor_, limit_ + kReserveBytes});
  start_ = cursor_ = limit_ = 0;
}

}  // namespace heapstress::g1
