#include "allocators/parallel/policy.hpp"

#include <algorithm>
#include <cmath>

namespace heapstress::parallel {
namespace {

// With less than this share of the heap free, collecting would be all that the program does.
constexpr size_t kLeastFreeDivisor = 50;
// What one collection leaves of the weight of those before it.
constexpr double kCostDecay = 0.95;
// How far apart the costs of the two collections must be before the tenuring threshold moves.
constexpr double kCostTolerance = 1.1;

size_t align_down(size_t bytes) { return kit::round_down(bytes, kSpaceAlignment); }
size_t align_up(size_t bytes) { return kit::round_up(bytes, kSpaceAlignment); }

}  // namespace

void PaddedAverage::add(double sample) {
  average_ = is_empty_ ? sample : average_ + kWeight * (sample - average_);
  deviation_ += kWeight * (std::abs(sample - average_) - deviation_);
  is_empty_ = false;
}

Policy::Policy(const Settings& settings, uint64_t now_ns)
    : settings_(settings),
      tenuring_threshold_(settings.initial_tenuring_threshold),
      young_target_bytes_(settings.initial_young_bytes),
      old_limit_bytes_(settings.heap_bytes - settings.max_young_bytes),
      old_target_bytes_(
          std::min(old_limit_bytes_,
                   settings.initial_heap_bytes - std::min(settings.initial_heap_bytes, young_target_bytes_))),
      last_pause_end_ns_(now_ns) {}

YoungSizes Policy::young_sizes(size_t room_bytes) const {
  if (room_bytes < std::min(settings_.max_young_bytes, settings_.heap_bytes / kLeastFreeDivisor)) return {};
  const size_t young_bytes = std::min(young_target_bytes_, room_bytes);
  const size_t wanted_bytes = survivor_target_bytes_ != 0 ? std::max(survivor_target_bytes_, young_bytes / 64)
                                                          : young_bytes / (settings_.survivor_ratio + 2);
  // In a heap so full that the old generation has taken young space, eden needs what is left.
  const size_t most_bytes = young_bytes / (room_bytes < settings_.max_young_bytes ? 8 : 3);
  const size_t survivor_bytes = std::min(align_up(wanted_bytes), align_down(most_bytes));
  return {young_bytes - 2 * survivor_bytes, survivor_bytes};
}

bool Policy::needs_full_collection(size_t old_used_bytes, size_t young_bytes) const {
  return old_used_bytes + std::min(promoted_bytes_.padded(), young_bytes) > old_target_bytes_;
}

void Policy::record_scavenge(const ScavengeSample& sample) {
  const auto pause_ns = static_cast<double>(sample.end_ns - sample.start_ns);
  scavenge_ns_.add(pause_ns);
  mutator_ns_.add(static_cast<double>(sample.start_ns - last_pause_end_ns_));
  last_pause_end_ns_ = sample.end_ns;
  recent_scavenges_ns_ = recent_scavenges_ns_ * kCostDecay + pause_ns;
  recent_full_collections_ns_ *= kCostDecay;
  promoted_bytes_.add(static_cast<double>(sample.promoted_bytes));
  survived_bytes_.add(static_cast<double>(sample.survived_bytes + sample.overflow_bytes));
  if (!settings_.adapts) return;

  if (settings_.adapts_survivors) survivor_target_bytes_ = survived_bytes_.padded() + kSpaceAlignment;
  adapt_tenuring_threshold(sample.overflow_bytes > 0);
  adapt_young_size();
}

// Promoting sooner makes scavenges cheaper and full collections more frequent, so it balances the two.
void Policy::adapt_tenuring_threshold(bool overflowed) {
  if (overflowed || recent_scavenges_ns_ > kCostTolerance * recent_full_collections_ns_) {
    if (tenuring_threshold_ > 1) --tenuring_threshold_;
  } else if (recent_full_collections_ns_ > kCostTolerance * recent_scavenges_ns_) {
    if (tenuring_threshold_ < settings_.max_tenuring_threshold) ++tenuring_threshold_;
  }
}

// The pause goal comes first, then throughput.
void Policy::adapt_young_size() {
  const double goal_ns = 1e6 * static_cast<double>(settings_.pause_goal_ms);
  const double pause_ns = scavenge_ns_.average();
  size_t bytes = young_target_bytes_;
  if (goal_ns > 0 && pause_ns > goal_ns) {
    bytes -= bytes / 8;
  } else if (mutator_ns_.average() < pause_ns * settings_.gc_time_ratio) {
    bytes += goal_ns > 0 && 2 * pause_ns > goal_ns ? bytes / 16 : bytes / 2;
  }
  young_target_bytes_ = std::clamp(align_up(bytes), settings_.min_young_bytes, settings_.max_young_bytes);
}

void Policy::record_full_collection(uint64_t start_ns, uint64_t end_ns, size_t needed_bytes) {
  recent_scavenges_ns_ *= kCostDecay;
  recent_full_collections_ns_ =
      recent_full_collections_ns_ * kCostDecay + static_cast<double>(end_ns - start_ns);
  last_pause_end_ns_ = end_ns;
  size_old_generation(needed_bytes);
  // Otherwise one bad spell would rule out scavenges, and with them any better estimate, for ever.
  if (needs_full_collection(needed_bytes, settings_.max_young_bytes)) promoted_bytes_.add(0);
}

// The old generation gets a third of what is free, if -XX:NewSize allows, and always what it needs.
void Policy::size_old_generation(size_t needed_bytes) {
  const size_t heap_bytes = settings_.heap_bytes;
  const size_t least_bytes = std::min(align_up(needed_bytes), heap_bytes);
  const size_t roomy_bytes =
      std::clamp(align_down(least_bytes + (heap_bytes - least_bytes) / 3),
                 heap_bytes - settings_.max_young_bytes, heap_bytes - settings_.min_young_bytes);
  old_limit_bytes_ = std::max(roomy_bytes, least_bytes);
  const size_t wanted_bytes = std::max(old_target_bytes_, 2 * least_bytes + young_target_bytes_);
  old_target_bytes_ = std::min(wanted_bytes, old_limit_bytes_);
}

}  // namespace heapstress::parallel
