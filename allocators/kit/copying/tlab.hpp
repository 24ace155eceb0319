#pragma once

#include <heapstress/plugin.h>

#include <algorithm>

#include "allocators/kit/tracing/address.hpp"

namespace heapstress::kit {

/// A thread's own piece of eden. The harness bumps the cursor inline as far as the memory is zeroed, and
/// zeroing runs only a little ahead, so that new objects are still in the nearest cache when they are
/// written.
class Tlab {
 public:
  explicit Tlab(hs_fast_paths& fast_paths) : fast_paths_(fast_paths) {}

  /// Zeroed memory, or zero if it does not fit.
  Address allocate(size_t bytes) {
    const Address start = fast_paths_.cursor;
    if (bytes > fast_paths_.limit - start) {
      if (bytes > end_ - start) return 0;
      const Address limit = std::min(start + bytes + kZeroingBytes, end_);
      zero({fast_paths_.limit, limit});
      fast_paths_.limit = limit;
    }
    fast_paths_.cursor = start + bytes;
    return start;
  }

  size_t free_bytes() const { return end_ - fast_paths_.cursor; }

  void refill(Range range) {
    fast_paths_.cursor = fast_paths_.limit = range.start;
    end_ = range.end;
  }
  void retire() { refill({}); }

 private:
  static constexpr size_t kZeroingBytes = 4 << 10;

  hs_fast_paths& fast_paths_;
  Address end_ = 0;
};

}  // namespace heapstress::kit
