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
  Proof(Counts counts, const Heap& heap) : counts_(std::move(counts)), heap_(heap) {}

  uint64_t count(const std::string& name) const;
  bool is_counted(const std::string& name) const { return counts_.contains(name); }
  bool has(const std::string& capability) const;
  bool is_collector(const std::string& family) const;  // "G1", "Parallel"

  void require(const std::string& count_name, uint64_t at_least = 1);
  void require_that(bool holds, const std::string& what_is_missing);
  // A collection with one of these causes, where the plugin uses HotSpot's names for them and no mode forces
  // collections ahead of the workload's own. Elsewhere, any collection.
  void require_cause(const std::vector<std::string>& causes);
  // What only the collector can see. One that counts any of these situations must have reached one. Of any
  // other the case passes with the note `unconfirmed`, which says that `what` may not have happened.
  void confirm(const std::vector<std::string>& situations, const std::string& what);
  void leave_unconfirmed(const std::string& what, const std::string& why);
  // Not needed for a pass, but a run without a limit, or with --until-proved, goes on for it.
  void hope_for(const std::string& count_name, uint64_t at_least = 1);

  const std::vector<std::string>& missing() const { return missing_; }
  std::string describe_missing() const;
  std::vector<Finding> notes() const;
  bool is_all_seen() const { return missing_.empty() && hopes_are_met_; }

 private:
  Counts counts_;
  const Heap& heap_;
  std::vector<std::string> missing_, unconfirmed_;
  bool hopes_are_met_ = true;
};

}  // namespace heapstress
