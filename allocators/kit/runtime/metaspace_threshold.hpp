#pragma once

#include <cstdint>
#include <span>

#include "allocators/kit/runtime/options.hpp"

namespace heapstress::kit {

// The unit in which the metaspace commits memory.
inline constexpr uint64_t kMetaspaceGranuleBytes = 64 << 10;

// How much the metaspace may commit before it asks for a collection.
class MetaspaceThreshold {
 public:
  static std::span<const hs_option> options();
  explicit MetaspaceThreshold(const Options& options);

  uint64_t bytes() const { return bytes_; }
  uint64_t limit_bytes() const { return limit_bytes_; }

  // When a collection has not made room for `request_bytes`.
  void expand_for(uint64_t request_bytes);
  // After unloading: keeps the free share between the two ratios. Shrinking starts slowly and speeds up.
  void resize_after_unloading(uint64_t committed_bytes);

 private:
  uint64_t size_with_free_share(uint64_t committed_bytes, uint64_t free_percent) const;

  uint64_t limit_bytes_;
  uint64_t initial_bytes_;
  uint64_t min_free_percent_;
  uint64_t max_free_percent_;
  uint64_t bytes_;
  uint64_t shrink_percent_ = 0;
};

}  // namespace heapstress::kit
