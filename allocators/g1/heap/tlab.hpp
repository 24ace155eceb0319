#pragma once

#include <heapstress/plugin.h>

#include <algorithm>
#include <cstring>

#include "allocators/g1/heap/region.hpp"

namespace heapstress::g1 {

/// A thread's own piece of eden. The harness bumps the cursor inline as far as the memory is zeroed, and
/// zeroing runs only a little ahead, so that new objects are still in the nearest cache when they are
/// written.
class Tlab {
 public:
  /// Never allocated, so that the gap between two buffers' objects has room for a filler.
  static constexpr size_t kReserveBytes = kit::kMinObjectBytes;

  explicit Tlab(hs_fast_paths& fast_paths) : fast_paths_(fast_paths) {}

  /// Zeroed memory, or zero if it does not fit.
  Address allocate(size_t bytes) {
    const Address start = fast_paths_.cursor;
    if (bytes > fast_paths_.limit - start) {
      if (bytes > end_ - start) return 0;
      zero_up_to(std::min(start + bytes + kZeroingBytes, end_));
    }
    fast_paths_.cursor = start + bytes;
    return start;
  }

  size_t free_bytes() const { return end_ - fast_paths_.cursor; }

  void refill(Extent extent) {
    fast_paths_.cursor = fast_paths_.limit = extent.start;
    end_ = extent.end - kReserveBytes;
  }
  void retire() { fast_paths_.cursor = fast_paths_.limit = end_ = 0; }

 private:
  static constexpr size_t kZeroingBytes = 4 << 10;

  void zero_up_to(Address limit) {
    std::memset(kit::object_at(fast_paths_.limit), 0, limit - fast_paths_.limit);
    fast_paths_.limit = limit;
  }

  hs_fast_paths& fast_paths_;
  Address end_ = 0;
};

}  // namespace heapstress::g1
