#pragma once

#include <heapstress/plugin.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace heapstress::kit {
class Options;
}

namespace heapstress::g1 {

/// What the flags come to. The values here are the defaults of those that do not depend on the heap's size.
struct Settings {
  bool deterministic = false;

  size_t region_bytes = 0;
  uint32_t max_regions = 0, initial_regions = 0;
  uint32_t min_young_regions = 0, max_young_regions = 0;  // zero leaves it to the percentage
  uint32_t min_young_percent = 5, max_young_percent = 60;
  uint32_t reserve_percent = 10;
  uint32_t gc_time_ratio = 12;

  uint64_t pause_goal_ms = 200, pause_interval_ms = 201;
  unsigned parallel_threads = 1, marking_threads = 1, refinement_threads = 1;

  uint32_t max_tenuring_threshold = 15, survivor_ratio = 8, target_survivor_percent = 50;

  uint32_t marking_occupancy_percent = 45;
  bool adaptive_marking_start = true;
  size_t mark_stack_entries = size_t{4} << 20;
  size_t snapshot_buffer_entries = 256;

  uint32_t heap_waste_percent = 5, mixed_live_percent = 85;
  uint32_t mixed_count_target = 8, max_old_cset_percent = 10;

  uint32_t sparse_cards = 4, fine_tables = 256;
  size_t card_buffer_entries = 256;
  size_t refinement_threshold_cards = 0;

  bool eager_reclaim = true;
  bool verify_before = false, verify_after = false, poison_freed_memory = false;

  size_t max_heap_bytes() const { return max_regions * region_bytes; }
  size_t humongous_bytes() const { return region_bytes / 2; }
};

std::span<const hs_option> declared_options();

/// Throws kit::OptionError for values that are out of range or contradict each other.
Settings read_settings(const kit::Options& options, const hs_config& config);

}  // namespace heapstress::g1
