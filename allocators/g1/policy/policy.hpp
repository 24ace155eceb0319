// Decides when and what to collect. It sees only numbers, and changes only while the world is stopped.
//
//   Normal ... -> Concurrent Start -> Normal ... (remark, cleanup) -> Prepare Mixed -> Mixed ... -> Normal
#pragma once

#include <optional>

#include "allocators/g1/policy/candidates.hpp"

#include "allocators/g1/policy/sizing.hpp"
#include "allocators/g1/report/records.hpp"

namespace heapstress::g1 {

/// The old occupancy at which marking starts. After a few cycles, the adaptive form starts it as late as
/// still leaves room for the young generation and for what the old one gains before a cycle bears fruit.
class MarkingTrigger {
 public:
  explicit MarkingTrigger(const Settings& settings) : settings_(settings) {}

  /// From the request for a cycle until its first mixed collection, or its end if it has none.
  void learn_growth(uint32_t old_regions_gained) { growth_regions_.add(old_regions_gained); }

  double threshold_regions() const {
    constexpr unsigned kCyclesToLearn = 3;
    constexpr double kYoungPercent = 20;
    const double one_percent = settings_.max_regions / 100.0;
    if (!settings_.adaptive_marking_start || growth_regions_.samples() < kCyclesToLearn) {
      return settings_.marking_occupancy_percent * one_percent;
    }
    const double kept_free = (settings_.reserve_percent + settings_.heap_waste_percent) * one_percent;
    const double young = std::max<double>(settings_.min_young_regions, kYoungPercent * one_percent);
    return std::max(0.0, settings_.max_regions - kept_free - young - growth_regions_.predict());
  }

 private:
  const Settings& settings_;
  Predictor growth_regions_{0};
};

struct PauseSummary {
  PauseType type = PauseType::kNormal;
  uint64_t start_ns = 0, end_ns = 0;  // by the policy clock
  PauseWork work;
  std::optional<PauseDurations> durations;  // a deterministic run must not learn from real time
  kit::AgeTable ages{};
};

class Policy {
 public:
  Policy(const Settings& settings, uint64_t now_ns);

  const YoungPlan& young_plan() const { return plan_; }
  uint32_t tenuring_threshold() const { return tenuring_threshold_; }
  uint32_t capacity_regions() const { return capacity_regions_; }

  /// Whether so many old regions call for a cycle, given that none is running.
  bool needs_marking(size_t old_regions) const {
    return candidates_.empty() && static_cast<double>(old_regions) > trigger_.threshold_regions();
  }
  /// Makes the next pause start a cycle, and gives up any mixed collections that are left.
  void request_marking(uint32_t old_regions);

  PauseType next_pause_type() const;
  /// The old regions for a mixed pause.
  std::vector<uint32_t> take_old_regions(size_t eden_bytes, size_t survivor_bytes, uint32_t free_regions);

  void after_pause(const PauseSummary& pause, const Occupancy& occupancy);
  void after_cleanup(std::vector<Candidate> candidates, uint32_t old_regions);
  void after_full_collection(const Occupancy& occupancy, uint64_t now_ns);

 private:
  void learn_rates(const PauseSummary& pause);
  void learn_growth(uint32_t old_regions);
  void plan_next_pause(Occupancy occupancy);

  const Settings& settings_;
  PauseModel model_;
  MarkingTrigger trigger_;
  CandidateQueue candidates_;
  bool marking_requested_ = false, mixed_prepared_ = false;
  std::optional<uint32_t> old_regions_at_request_;

  uint64_t last_pause_end_ns_;
  Predictor allocated_bytes_per_ns_{0}, pause_share_{0};

  YoungPlan plan_;
  uint32_t tenuring_threshold_, capacity_regions_;
};

}  // namespace heapstress::g1
