#include "allocators/g1/policy/policy.hpp"

namespace heapstress::g1 {

Policy::Policy(const Settings& settings, uint64_t now_ns)
    : settings_(settings),
      trigger_(settings),
      last_pause_end_ns_(now_ns),
      tenuring_threshold_(settings.max_tenuring_threshold),
      capacity_regions_(settings.initial_regions) {
  plan_next_pause({.capacity_regions = capacity_regions_});
}

void Policy::request_marking(uint32_t old_regions) {
  if (!marking_requested_) old_regions_at_request_ = old_regions;
  marking_requested_ = true;
  candidates_ = {};
}

PauseType Policy::next_pause_type() const {
  if (marking_requested_) return PauseType::kConcurrentStart;
  if (candidates_.empty()) return PauseType::kNormal;
  return mixed_prepared_ ? PauseType::kMixed : PauseType::kPrepareMixed;
}

std::vector<uint32_t> Policy::take_old_regions(size_t eden_bytes, size_t survivor_bytes,
                                               uint32_t free_regions) {
  const double spare_ns = settings_.pause_goal_ms * 1e6 - model_.young_pause_ns(eden_bytes, survivor_bytes);
  const double spare_bytes = static_cast<double>(free_regions * settings_.region_bytes) -
                             model_.surviving_bytes(eden_bytes, survivor_bytes);
  return candidates_.take(model_, spare_ns, spare_bytes);
}

void Policy::after_pause(const PauseSummary& pause, const Occupancy& occupancy) {
  model_.learn_survival(pause.work);
  if (pause.durations) model_.learn_costs(pause.work, *pause.durations);
  learn_rates(pause);

  if (pause.type == PauseType::kConcurrentStart) marking_requested_ = false;
  if (pause.type == PauseType::kPrepareMixed) {
    mixed_prepared_ = true;
    learn_growth(occupancy.old_regions);
  }
  plan_next_pause(occupancy);
  const double survival = static_cast<double>(pause.work.live_survivor_bytes) /
                          static_cast<double>(pause.work.survivor_bytes + 1);
  tenuring_threshold_ = g1::tenuring_threshold(settings_, pause.ages, plan_.max_survivor_regions, survival);
}

void Policy::after_cleanup(std::vector<Candidate> candidates, uint32_t old_regions) {
  candidates_ = CandidateQueue(settings_, model_, std::move(candidates));
  mixed_prepared_ = false;
  if (candidates_.empty()) learn_growth(old_regions);
}

void Policy::after_full_collection(const Occupancy& occupancy, uint64_t now_ns) {
  candidates_ = {};
  marking_requested_ = false;
  old_regions_at_request_.reset();
  last_pause_end_ns_ = now_ns;
  plan_next_pause(occupancy);
}

void Policy::learn_rates(const PauseSummary& pause) {
  const auto mutator_ns = static_cast<double>(pause.start_ns - last_pause_end_ns_);
  const auto pause_ns = static_cast<double>(pause.end_ns - pause.start_ns);
  last_pause_end_ns_ = pause.end_ns;
  if (mutator_ns <= 0) return;
  allocated_bytes_per_ns_.add(static_cast<double>(pause.work.eden_bytes) / mutator_ns);
  pause_share_.add(pause_ns / (mutator_ns + pause_ns));
}

void Policy::learn_growth(uint32_t old_regions) {
  if (old_regions_at_request_)
    trigger_.learn_growth(old_regions - std::min(old_regions, *old_regions_at_request_));
  old_regions_at_request_.reset();
}

void Policy::plan_next_pause(Occupancy occupancy) {
  capacity_regions_ = occupancy.capacity_regions =
      desired_capacity(settings_, occupancy, pause_share_.predict());

  NextPause next;
  // Mutators are owed the part of each interval that the pause goal leaves.
  const double owed_ns = (settings_.pause_interval_ms - settings_.pause_goal_ms) * 1e6;
  next.least_eden_bytes = static_cast<size_t>(
      std::min<double>(allocated_bytes_per_ns_.predict() * owed_ns, settings_.max_heap_bytes()));
  if (next_pause_type() == PauseType::kMixed) {
    for (const Candidate& candidate : candidates_.next_minimum()) {
      next.old_work_ns += model_.work_ns(candidate.live_bytes, candidate.remembered_cards);
      next.old_live_bytes += candidate.live_bytes;
    }
  }
  plan_ = plan_young(settings_, model_, occupancy, next);
}

}  // namespace heapstress::g1
