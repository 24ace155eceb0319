#include "allocators/g1/policy/candidates.hpp"

#include <algorithm>

#include "allocators/kit/tracing/address.hpp"

namespace heapstress::g1 {

std::vector<Candidate> worth_evacuating(const Settings& settings, std::vector<Candidate> old_regions) {
  std::erase_if(old_regions, [&](const Candidate& region) {
    return region.live_bytes * 100 >= settings.region_bytes * settings.mixed_live_percent;
  });
  std::ranges::stable_sort(old_regions, {}, &Candidate::live_bytes);
  size_t allowed_waste_bytes = settings.max_heap_bytes() / 100 * settings.heap_waste_percent;
  while (!old_regions.empty()) {
    const size_t garbage_bytes = settings.region_bytes - old_regions.back().live_bytes;
    if (garbage_bytes > allowed_waste_bytes) break;
    allowed_waste_bytes -= garbage_bytes;
    old_regions.pop_back();
  }
  return old_regions;
}

CandidateQueue::CandidateQueue(const Settings& settings, const PauseModel& model,
                               std::vector<Candidate> candidates)
    : best_last_(std::move(candidates)),
      least_per_pause_(kit::divide_up(best_last_.size(), settings.mixed_count_target)),
      most_per_pause_(std::max(least_per_pause_,
                               kit::divide_up(settings.max_regions * settings.max_old_cset_percent, 100))) {
  std::ranges::stable_sort(best_last_, {}, [&](const Candidate& candidate) {
    return static_cast<double>(settings.region_bytes - candidate.live_bytes) /
           (1 + model.work_ns(candidate.live_bytes, candidate.remembered_cards));
  });
}

std::vector<uint32_t> CandidateQueue::take(const PauseModel& model, double spare_ns, double spare_bytes) {
  std::vector<uint32_t> regions;
  while (!empty() && regions.size() < most_per_pause_) {
    const Candidate& best = best_last_.back();
    spare_ns -= model.work_ns(best.live_bytes, best.remembered_cards);
    spare_bytes -= best.live_bytes;
    if (spare_ns < 0 && regions.size() >= least_per_pause_) break;
    if (spare_bytes < 0 && !regions.empty()) break;
    regions.push_back(best.region);
    best_last_.pop_back();
  }
  return regions;
}

}  // namespace heapstress::g1
