#pragma once

#include <heapstress/plugin.h>

#include <span>

#include "allocators/kit/runtime/options.hpp"

namespace heapstress::parallel {

// Every space starts and ends on a multiple of this.
inline constexpr size_t kSpaceAlignment = 4 << 10;
inline constexpr size_t kMinYoungBytes = 64 << 10;

// The flags, checked and with their defaults filled in.
struct Settings {
  static std::span<const hs_option> options();
  // Throws kit::OptionError.
  static Settings from(const kit::Options& options, const hs_config& config);

  size_t heap_bytes = 0, initial_heap_bytes = 0;
  size_t min_young_bytes = 0, initial_young_bytes = 0, max_young_bytes = 0;
  size_t large_object_bytes = 0;
  uint32_t survivor_ratio = 0;
  bool adapts = false, adapts_survivors = false;
  uint32_t initial_tenuring_threshold = 0, max_tenuring_threshold = 0;
  uint64_t pause_goal_ms = 0;  // zero if there is none
  uint32_t gc_time_ratio = 0;
  uint32_t workers = 0, mutators = 0;
  bool poisons = false;
};

}  // namespace heapstress::parallel
