#pragma once

#include "allocators/g1/heap/heap.hpp"
#include "allocators/g1/mutators.hpp"
#include "allocators/g1/policy/policy.hpp"
#include "allocators/g1/report/reporter.hpp"
#include "allocators/kit/runtime/runtime.hpp"
#include "allocators/kit/tracing/gang.hpp"

namespace heapstress::g1 {

/// What every kind of pause works with, besides the heap.
struct Environment {
  const hs_host& host;
  kit::Runtime& runtime;
  Reporter& reporter;
  kit::Gang& gang;
  Mutators& mutators;
};

/// The heap as events and logs show it.
inline HeapSummary describe(const Heap& heap, const Policy& policy) {
  const RegionTable& regions = heap.regions;
  return {.space = {regions.start(), regions.capacity() * heap.settings.region_bytes, regions.bytes()},
          .used_bytes = regions.used_bytes(),
          .eden_used_bytes = regions.used_bytes(RegionType::kEden),
          .survivor_used_bytes = regions.used_bytes(RegionType::kSurvivor),
          .eden_regions = regions.count(RegionType::kEden),
          .eden_target_regions = policy.young_plan().eden_regions,
          .survivor_regions = regions.count(RegionType::kSurvivor),
          .survivor_target_regions = policy.young_plan().max_survivor_regions,
          .old_regions = regions.count(RegionType::kOld),
          .humongous_regions = regions.humongous_count()};
}

inline void verify_if(bool asked, Heap& heap, kit::Runtime& runtime, const char* when) {
  if (asked) verify_heap(heap, runtime.gather_roots(kit::RootScope::kAll), when);
}

}  // namespace heapstress::g1
