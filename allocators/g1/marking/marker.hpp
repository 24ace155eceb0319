#pragma once

#include "allocators/g1/marking/snapshot.hpp"
#include "allocators/kit/tracing/gang.hpp"
#include "allocators/kit/tracing/work_queues.hpp"

namespace heapstress::g1 {

/// Scans grey objects in slices. Between slices all of them are on the mark stack, so any thread or gang can
/// take up the work: the marking threads, a remark pause, or a mutator that steps the cycle. Within a slice,
/// workers keep their own queues and steal from each other.
class Marker {
 public:
  Marker(Heap& heap, Snapshot& snapshot, unsigned max_workers);

  void clear_live_bytes();
  bool has_work() const { return snapshot_.grey().size() > 0; }
  /// Each worker scans about `budget_slots`, or until `*interrupt` is non-zero.
  void run_slice(kit::Gang& gang, size_t budget_slots, const uint32_t* interrupt);
  /// With the world stopped.
  void drain(kit::Gang& gang);

  size_t scanned_bytes() const;
  std::vector<size_t> scanned_bytes_by_worker() const;
  /// What has been marked in a region, and what is above its marking_top.
  size_t live_bytes(const Region& region) const;

 private:
  struct alignas(kit::kCacheLineBytes) Tally {
    std::vector<size_t> bytes_by_region;
    size_t bytes = 0;
  };
  class Worker;

  Heap& heap_;
  Snapshot& snapshot_;
  std::vector<Tally> tallies_;
  kit::WorkQueues queues_;
};

}  // namespace heapstress::g1
