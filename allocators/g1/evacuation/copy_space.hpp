// Where a pause puts its copies.
#pragma once

#include "allocators/g1/heap/heap.hpp"

namespace heapstress::g1 {

/// The survivor regions, or the old regions, that the workers of one pause share.
class CopySpace {
 public:
  /// Goes on filling `first`, if that is not null.
  CopySpace(Heap& heap, RegionType type, size_t max_regions, Region* first);

  /// Null once no more regions can be had.
  Extent allocate(size_t least_bytes, size_t most_bytes);
  /// Takes back unused memory, or else makes it walkable.
  void give_back(Extent unused);

  const std::vector<Region*>& regions() const { return regions_; }

 private:
  Heap& heap_;
  const RegionType type_;
  const size_t max_regions_;
  std::mutex mutex_;
  std::vector<Region*> regions_;
};

/// One worker's piece of a CopySpace. Pieces start small and double, so a pause with little to copy wastes
/// little.
class CopyBuffer {
 public:
  explicit CopyBuffer(CopySpace& space) : space_(space) {}

  /// Zero if the space is exhausted.
  Address allocate(size_t bytes) {
    if (bytes > limit_ - cursor_) [[unlikely]]
      return refill_and_allocate(bytes);
    return std::exchange(cursor_, cursor_ + bytes);
  }
  /// Undoes the last allocation.
  void undo(Address start, size_t bytes);
  void retire();

 private:
  /// Beyond `limit_`, so that what is left over always has room for a filler.
  static constexpr size_t kReserveBytes = kit::kMinObjectBytes;
  static constexpr size_t kFirstBytes = 2 << 10, kLargestBytes = 64 << 10;

  Address refill_and_allocate(size_t bytes);

  Address start_ = 0, cursor_ = 0, limit_ = 0;
  CopySpace& space_;
  size_t next_bytes_ = kFirstBytes;
  size_t refused_bytes_ = SIZE_MAX;
};

}  // namespace heapstress::g1
