#pragma once

#include <algorithm>
#include <atomic>

#include "allocators/kit/tracing/address.hpp"

namespace heapstress::parallel {

using kit::Address;

using kit::Range;

// A range that fills from the bottom. Any thread may allocate; all else needs the world stopped.
class alignas(kit::kCacheLineBytes) Space {
 public:
  void reset(Range range, size_t used_bytes = 0) {
    range_ = range;
    top_.store(range.start + used_bytes, std::memory_order_relaxed);
  }

  // Zero if it does not fit.
  Address allocate(size_t bytes) { return allocate_between(bytes, bytes).start; }

  // As much as there is, up to `most_bytes`. Empty if that is less than `least_bytes`.
  Range allocate_between(size_t least_bytes, size_t most_bytes) {
    Range taken{top(), 0};
    do {
      if (range_.end - taken.start < least_bytes) return {};
      taken.end = taken.start + std::min(most_bytes, range_.end - taken.start);
    } while (!top_.compare_exchange_weak(taken.start, taken.end));
    return taken;
  }

  // Succeeds only if nothing has been allocated since.
  bool give_back(Range unused) { return top_.compare_exchange_strong(unused.end, unused.start); }

  Range range() const { return range_; }
  Range used() const { return {range_.start, top()}; }
  size_t used_bytes() const { return used().bytes(); }

 private:
  Address top() const { return top_.load(std::memory_order_relaxed); }

  Range range_;
  std::atomic<Address> top_ = 0;
};

}  // namespace heapstress::parallel
