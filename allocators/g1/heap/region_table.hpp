#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "allocators/g1/heap/region.hpp"
#include "allocators/g1/settings.hpp"
#include "allocators/kit/runtime/world.hpp"
#include "allocators/kit/tracing/reserved_memory.hpp"

namespace heapstress::g1 {

/// Looks up the flags of references' targets. Null has none, at the cost of no branch: in a sparse array that
/// would be mispredicted all the time. A loop that takes its own copy keeps all of it in registers.
struct TargetFlags {
  const RegionFlags* by_region;  // and a zero after the last
  Address heap_start;
  size_t regions;
  unsigned shift;

  RegionFlags of(hs_ref target) const {
    const size_t index = (kit::address_of(target) - heap_start) >> shift;
    return by_region[index < regions ? index : regions];
  }
};

/// The heap's memory, cut into regions: which are free, and how much each type of region holds.
/// Young regions are taken from the high end and others from the low end, which keeps free runs long.
class RegionTable {
 public:
  using TypeListener = std::function<void(const Region& region, RegionType new_type)>;

  RegionTable(const Settings& settings, TypeListener on_type_change);

  Address start() const { return memory_.start(); }
  size_t bytes() const { return memory_.bytes(); }
  unsigned shift() const { return shift_; }
  bool contains(const void* pointer) const { return memory_.contains(pointer); }

  std::span<Region> all() { return regions_; }
  Region& operator[](size_t index) { return regions_[index]; }
  size_t index_of(Address address) const { return (address - start()) >> shift_; }
  Region& containing(Address address) { return regions_[index_of(address)]; }
  Region& containing(const void* pointer) { return containing(kit::address_of(pointer)); }
  bool in_same_region(const void* first, const void* second) const {
    return (kit::address_of(first) ^ kit::address_of(second)) >> shift_ == 0;
  }
  size_t regions_for(size_t object_bytes) const { return kit::divide_up(object_bytes, size_t{1} << shift_); }
  /// All the regions of the humongous object that begins in `first`.
  std::span<Region> humongous_run(Region& first) const {
    return {&first, regions_for(hs_object_bytes(kit::object_at(first.bottom)))};
  }

  RegionFlags flags_of(const void* pointer) const { return flags_[index_of(kit::address_of(pointer))]; }
  TargetFlags target_flags() const { return {flags_.data(), start(), flags_.size() - 1, shift_}; }
  RegionFlags& flags(const Region& region) { return flags_[region.index]; }

  // ---- From any thread. ----
  /// Null if no region is free.
  Region* take(RegionType type);
  /// The first region of the lowest free run that holds `object_bytes`, or null.
  Region* take_humongous(size_t object_bytes);
  /// As much as is left, from `least_bytes` to `most_bytes`.
  Range allocate_in(Region& region, size_t least_bytes, size_t most_bytes);
  /// A pin holds up its whole region, so pins are refused once they would hold up a quarter of the heap.
  bool pin(Region& region);
  void unpin(Region& region);

  uint32_t count(RegionType type) const { return totals(type).regions.load(std::memory_order_relaxed); }
  size_t used_bytes(RegionType type) const { return totals(type).bytes.load(std::memory_order_relaxed); }
  size_t used_bytes() const;
  uint32_t humongous_count() const {
    return count(RegionType::kStartsHumongous) + count(RegionType::kContinuesHumongous);
  }
  uint32_t old_and_humongous_count() const { return count(RegionType::kOld) + humongous_count(); }
  /// The current size of the heap, in regions. It grows by itself rather than refuse a region.
  uint32_t capacity() const { return capacity_.load(std::memory_order_relaxed); }

  // ---- With the world stopped. ----
  void set_type(Region& region, RegionType type);
  void set_top(Region& region, Address top);
  /// Makes the regions from `first` on hold one object.
  void set_humongous(Region& first, size_t object_bytes);
  void grow_to(uint32_t regions);

 private:
  struct Totals {
    std::atomic<uint32_t> regions = 0;
    std::atomic<size_t> bytes = 0;
  };
  Totals& totals(RegionType type) { return totals_[static_cast<size_t>(type)]; }
  const Totals& totals(RegionType type) const { return totals_[static_cast<size_t>(type)]; }

  unsigned shift_;
  kit::ReservedMemory memory_;
  std::vector<RegionFlags> flags_;
  std::vector<Region> regions_;
  TypeListener on_type_change_;

  alignas(kit::kCacheLineBytes) kit::Mutex mutex_;
  std::set<uint32_t> free_;
  uint32_t pinned_regions_ = 0;
  std::atomic<uint32_t> capacity_;
  std::array<Totals, kRegionTypeCount> totals_;
};

}  // namespace heapstress::g1
