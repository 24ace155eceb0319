#pragma once

#include <algorithm>
#include <utility>

#include "allocators/kit/tracing/address.hpp"

namespace heapstress::kit {

/// Where the workers of a pause put their copies. Any of them may call it.
class CopySpace {
 public:
  virtual ~CopySpace() = default;
  /// As much as there is, from `least_bytes` to `most_bytes`. Null once the space is exhausted.
  virtual Range allocate(size_t least_bytes, size_t most_bytes) = 0;
  /// Takes back unused memory, or else makes it walkable. There is room in it for a filler.
  virtual void give_back(Range unused) = 0;
  /// The most that one worker should hold at a time.
  virtual size_t largest_buffer_bytes() const = 0;
};

/// One worker's piece of a CopySpace. Pieces start small and double, so a pause with little to copy wastes
/// little.
class CopyBuffer {
 public:
  explicit CopyBuffer(CopySpace& space)
      : space_(space), next_bytes_(std::min(kFirstBytes, space.largest_buffer_bytes())) {}

  /// Zero if the space is exhausted.
  Address allocate(size_t bytes) {
    if (bytes > limit_ - cursor_) [[unlikely]]
      return bytes >= refused_bytes_ ? 0 : refill_and_allocate(bytes);
    return std::exchange(cursor_, cursor_ + bytes);
  }

  /// Undoes the last allocation.
  [[gnu::noinline]] void undo(Address start, size_t bytes) {
    // Memory of its own may end just where an empty buffer starts, though that lies in another region.
    if (start >= start_ && start + bytes == cursor_) {
      cursor_ = start;
    } else {
      space_.give_back({start, start + bytes});
    }
  }

  void retire() {
    if (limit_ != 0) space_.give_back({cursor_, limit_ + kReserveBytes});
    start_ = cursor_ = limit_ = 0;
  }

 private:
  /// Beyond `limit_`, so that what is left over always has room for a filler.
  static constexpr size_t kReserveBytes = kMinObjectBytes;
  static constexpr size_t kFirstBytes = 2 << 10;

  [[gnu::noinline]] Address refill_and_allocate(size_t bytes) {
    // An object that would waste much of a buffer gets memory of its own.
    const bool is_large = bytes > next_bytes_ / 8;
    const Range taken =
        is_large ? space_.allocate(bytes, bytes) : space_.allocate(bytes + kReserveBytes, next_bytes_);
    next_bytes_ = std::min(next_bytes_ * 2, space_.largest_buffer_bytes());
    if (!taken) {
      refused_bytes_ = bytes;
    } else if (!is_large) {
      retire();
      start_ = taken.start;
      cursor_ = taken.start + bytes;
      limit_ = taken.end - kReserveBytes;
    }
    return taken.start;
  }

  Address start_ = 0, cursor_ = 0, limit_ = 0;
  CopySpace& space_;
  size_t next_bytes_;
  size_t refused_bytes_ = SIZE_MAX;
};

}  // namespace heapstress::kit
