// Decides sizes, the tenuring threshold, and when a full collection is due. It sees only numbers.
#pragma once

#include "allocators/parallel/generations.hpp"
#include "allocators/parallel/settings.hpp"

namespace heapstress::parallel {

// A decaying average that errs on the high side by a multiple of its own error.
class PaddedAverage {
 public:
  void add(double sample);
  double average() const { return average_; }
  size_t padded() const { return static_cast<size_t>(average_ + kPadding * deviation_); }

 private:
  static constexpr double kWeight = 0.25, kPadding = 3;
  double average_ = 0, deviation_ = 0;
  bool is_empty_ = true;
};

struct ScavengeSample {
  uint64_t start_ns = 0, end_ns = 0;
  size_t survived_bytes = 0, promoted_bytes = 0;
  size_t overflow_bytes = 0;  // promoted only because the to-space was full
};

class Policy {
 public:
  Policy(const Settings& settings, uint64_t now_ns);

  uint32_t tenuring_threshold() const { return tenuring_threshold_; }
  // `room_bytes` is what the old generation leaves of the heap.
  YoungSizes young_sizes(size_t room_bytes) const;
  // The most that the old generation may take until the next full collection.
  size_t old_limit_bytes() const { return old_limit_bytes_; }
  // The size, up to that limit, that it should stay within.
  size_t old_target_bytes() const { return old_target_bytes_; }
  // Whether another scavenge is likely to promote more than the old generation has room for.
  bool needs_full_collection(size_t old_used_bytes, size_t young_bytes) const;

  void record_scavenge(const ScavengeSample& sample);
  // `needed_bytes` is all that is alive, and the allocation that is waiting.
  void record_full_collection(uint64_t start_ns, uint64_t end_ns, size_t needed_bytes);

 private:
  void adapt_tenuring_threshold(bool overflowed);
  void adapt_young_size();
  void size_old_generation(size_t needed_bytes);

  Settings settings_;
  uint32_t tenuring_threshold_;
  size_t young_target_bytes_, survivor_target_bytes_ = 0;
  size_t old_limit_bytes_, old_target_bytes_;
  uint64_t last_pause_end_ns_;
  PaddedAverage survived_bytes_, promoted_bytes_, scavenge_ns_, mutator_ns_;
  double recent_scavenges_ns_ = 0, recent_full_collections_ns_ = 0;
};

}  // namespace heapstress::parallel
