#pragma once

#include "allocators/parallel/compactor.hpp"
#include "allocators/parallel/policy.hpp"
#include "allocators/parallel/report/reporter.hpp"
#include "allocators/parallel/scavenger.hpp"

namespace heapstress::parallel {

struct Counts {
  uint64_t scavenges = 0, full_collections = 0;
  uint64_t failed_copies = 0, lost_races = 0, survivor_overflows = 0, boundary_moves = 0;
};

// Chooses, runs and reports collections. All that changes it needs the world stopped.
class Collector {
 public:
  Collector(const hs_host& host, const kit::Options& options, const Settings& settings, Generations& heap,
            kit::Runtime& runtime);

  // Makes room for an allocation, with a scavenge if that is likely to succeed.
  // Returns whether there was a full collection, after which no more room can be made.
  bool collect_for_allocation(size_t bytes);
  // A full collection follows if copies failed, or if the old generation is nearly full.
  // `waiting_bytes` is the size of the allocation that is to be made afterwards, if any.
  void scavenge(const char* cause, size_t waiting_bytes = 0);
  void collect_fully(const char* cause, size_t waiting_bytes = 0);
  void collect_for_metadata();

  // From any thread.
  void force_copy_failures(uint64_t interval) { forced_failure_interval_ = interval; }

  Reporter& reporter() { return reporter_; }
  const Counts& counts() const { return counts_; }
  size_t committed_bytes() const;

 private:
  // False if copies failed.
  bool try_scavenge(const char* cause);
  void lay_out(size_t live_bytes);
  void poison_above(Address floor, std::span<const Range> ranges) const;
  void deduplicate_strings();
  HeapSummary describe_heap() const;

  const hs_host& host_;
  const Settings settings_;
  Generations& heap_;
  kit::Runtime& runtime_;
  Reporter reporter_;
  Policy policy_;
  kit::Gang gang_;
  kit::WorkQueues queues_;
  Compactor compactor_;
  Counts counts_;
  std::atomic<uint64_t> forced_failure_interval_ = 0;
};

}  // namespace heapstress::parallel
