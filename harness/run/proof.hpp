#pragma once

#include <string>
#include <vector>

#include "harness/model/case_result.hpp"

namespace heapstress {

class Heap;

// The evidence that a stress happened. It holds the stressor's own counts, and these:
//   operations, allocations, allocated_bytes, checkpoints, finalized, loaders_unloaded
//   young, mixed, full, marking_cycles, and collections for the first three together
//   cause.CAUSE     collections by cause, as "cause.Metadata GC Threshold"
//   event.TYPE      events by type, as "event.jdk.CodeCacheFull"
//   situation.NAME  the plugin's rare situations, as "situation.coarsened-set"
class Proof {
 public:
  Proof(const Counts& counts, const Heap& heap) : counts_(counts), heap_(heap) {}

  uint64_t count(const std::string& name) const;
  bool is_counted(const std::string& name) const { return counts_.contains(name); }
  bool has(const std::string& capability) const;
  bool is_collector(const std::string& family) const;  // "G1", "Parallel"

  void require(const std::string& count_name, uint64_t at_least = 1);
  void require_that(bool holds, const std::string& what_is_missing);

  const std::vector<std::string>& missing() const { return missing_; }

 private:
  const Counts& counts_;
  const Heap& heap_;
  std::vector<std::string> missing_;
};

}  // namespace heapstress
