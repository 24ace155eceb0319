#pragma once

#include <heapstress/plugin.h>

#include <cstring>

#include "allocators/parallel/space.hpp"

namespace heapstress::parallel {

inline void zero(Range range) { std::memset(kit::object_at(range.start), 0, range.bytes()); }

// A thread's own piece of eden. The harness bumps through the zeroed part, and zeroing keeps only a step
// ahead, so that an object is written while its memory is still in the nearest cache. Eden is never walked,
// so what is left of a buffer needs no filler.
class AllocationBuffer {
 public:
  explicit AllocationBuffer(hs_fast_paths& paths) : paths_(paths) {}

  size_t free_bytes() const { return end_ - paths_.cursor; }

  // Zeroed memory. `bytes` is at most free_bytes().
  Address allocate(size_t bytes) {
    const Address start = paths_.cursor;
    paths_.cursor += bytes;
    if (paths_.cursor > paths_.limit) {
      const Address limit = std::min(paths_.cursor + kZeroingStepBytes, end_);
      zero({paths_.limit, limit});
      paths_.limit = limit;
    }
    return start;
  }

  void reset(Range range) {
    paths_.cursor = paths_.limit = range.start;
    end_ = range.end;
  }

 private:
  static constexpr size_t kZeroingStepBytes = 4 << 10;

  hs_fast_paths& paths_;
  Address end_ = 0;
};

}  // namespace heapstress::parallel
