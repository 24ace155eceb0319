// The old regions that mixed collections will evacuate.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "allocators/g1/policy/pause_model.hpp"
#include "allocators/g1/settings.hpp"

namespace heapstress::g1 {

struct Candidate {
  uint32_t region = 0;
  size_t live_bytes = 0;
  size_t remembered_cards = 0;
};

/// At remark: those of the old regions that are worth a remembered set. The fullest are left out as long as
/// their garbage stays within G1HeapWastePercent.
std::vector<Candidate> worth_evacuating(const Settings& settings, std::vector<Candidate> old_regions);

class CandidateQueue {
 public:
  CandidateQueue() = default;
  /// Orders them by the space gained for the time spent.
  CandidateQueue(const Settings& settings, const PauseModel& model, std::vector<Candidate> candidates);

  bool empty() const { return best_last_.empty(); }
  /// Those that the next pause takes whatever its goal, so that G1MixedGCCountTarget is met.
  std::span<const Candidate> next_minimum() const {
    return std::span(best_last_).last(std::min(least_per_pause_, best_last_.size()));
  }
  /// The regions for one pause: the minimum and then as many as there is time for, but only as many as there
  /// is room for. Always at least one.
  std::vector<uint32_t> take(const PauseModel& model, double spare_ns, double spare_bytes);

 private:
  std::vector<Candidate> best_last_;
  size_t least_per_pause_ = 0, most_per_pause_ = 0;
};

}  // namespace heapstress::g1
