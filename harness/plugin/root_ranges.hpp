#pragma once

#include <heapstress/host.h>

#include <atomic>
#include <mutex>
#include <stdexcept>

#include "harness/base/mapped_memory.hpp"

namespace heapstress {

// Every range of root slots, as hs_host.roots shows them. Readers take no lock.
class RootRanges {
 public:
  static constexpr uint32_t kMaxSlotsInRange = 1024;

  // The slots must last as long as the heap.
  void add(const hs_root_range& range) {
    const std::lock_guard lock(adding_);
    const uint32_t count = count_.load(std::memory_order_relaxed);
    if (count == kMaxRanges) throw std::length_error("the limit of 256 Mi roots is reached");
    ranges_.as<hs_root_range>()[count] = range;
    count_.store(count + 1, std::memory_order_release);
  }

  const hs_root_range* read(uint32_t* count) const {
    *count = count_.load(std::memory_order_acquire);
    return ranges_.as<hs_root_range>();
  }

  uint32_t size() const { return count_; }

 private:
  static constexpr uint32_t kMaxRanges = 1 << 18;

  MappedMemory ranges_{kMaxRanges * sizeof(hs_root_range)};
  std::atomic<uint32_t> count_ = 0;
  std::mutex adding_;
};

}  // namespace heapstress
