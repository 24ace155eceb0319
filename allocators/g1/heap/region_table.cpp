#include "allocators/g1/heap/region_table.hpp"

#include <algorithm>
#include <bit>

namespace heapstress::g1 {

RegionTable::RegionTable(const Settings& settings, TypeListener on_type_change)
    : shift_(std::countr_zero(settings.region_bytes)),
      memory_(settings.max_heap_bytes(), kit::ReservedMemory::Pages::kHuge, settings.region_bytes),
      flags_(settings.max_regions + 1),
      regions_(settings.max_regions),
      on_type_change_(std::move(on_type_change)),
      capacity_(settings.initial_regions) {
  for (uint32_t index = 0; index < settings.max_regions; ++index) {
    Region& region = regions_[index];
    region.index = index;
    region.top_ = region.bottom = start() + index * settings.region_bytes;
    region.end = region.bottom + settings.region_bytes;
    free_.insert(free_.end(), index);
  }
  totals(RegionType::kFree).regions = settings.max_regions;
}

Region* RegionTable::take(RegionType type) {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) return nullptr;
  const bool from_high_end = type != RegionType::kOld && *free_.begin() < capacity();
  Region& region = regions_[from_high_end ? *std::prev(free_.lower_bound(capacity())) : *free_.begin()];
  set_type(region, type);
  return &region;
}

Region* RegionTable::take_humongous(size_t object_bytes) {
  const size_t wanted = regions_for(object_bytes);
  const std::lock_guard lock(mutex_);
  size_t run_start = 0, run_length = 0;
  for (const uint32_t index : free_) {
    if (index != run_start + run_length) run_start = index, run_length = 0;
    if (++run_length == wanted) break;
  }
  if (run_length < wanted) return nullptr;
  set_humongous(regions_[run_start], object_bytes);
  return &regions_[run_start];
}

Range RegionTable::allocate_in(Region& region, size_t least_bytes, size_t most_bytes) {
  Address top = region.top();
  size_t taken_bytes;
  do {
    taken_bytes = std::min(region.end - top, most_bytes);
    if (taken_bytes < least_bytes) return {};
  } while (!region.top_.compare_exchange_weak(top, top + taken_bytes, std::memory_order_relaxed));
  totals(region.type_).bytes.fetch_add(taken_bytes, std::memory_order_relaxed);
  return {top, top + taken_bytes};
}

bool RegionTable::pin(Region& region) {
  const std::lock_guard lock(mutex_);
  if (region.pins_ == 0 && !region.is_humongous()) {
    if (pinned_regions_ >= regions_.size() / 4) return false;
    ++pinned_regions_;
  }
  ++region.pins_;
  return true;
}

void RegionTable::unpin(Region& region) {
  const std::lock_guard lock(mutex_);
  assert(region.is_pinned());
  if (--region.pins_ == 0 && !region.is_humongous()) --pinned_regions_;
}

size_t RegionTable::used_bytes() const {
  size_t sum = 0;
  for (const Totals& of_type : totals_) sum += of_type.bytes.load(std::memory_order_relaxed);
  return sum;
}

void RegionTable::set_type(Region& region, RegionType type) {
  assert(mutex_.is_held() || kit::world_is_stopped());
  if (type == region.type_) return;
  on_type_change_(region, type);
  if (region.is_free()) {
    free_.erase(region.index);
    grow_to(region.index + 1);
  } else if (type == RegionType::kFree) {
    free_.insert(region.index);
  }
  --totals(region.type_).regions;
  totals(region.type_).bytes -= region.used_bytes();
  region.type_ = type;
  ++totals(type).regions;
  totals(type).bytes += region.used_bytes();
  flags(region) = region.is_young() ? kYoung : 0;
}

void RegionTable::set_top(Region& region, Address top) {
  assert(mutex_.is_held() || kit::world_is_stopped());
  totals(region.type_).bytes += top - region.top();
  region.top_.store(top, std::memory_order_relaxed);
}

void RegionTable::set_humongous(Region& first, size_t object_bytes) {
  for (Region& region : std::span(&first, regions_for(object_bytes))) {
    set_type(region, &region == &first ? RegionType::kStartsHumongous : RegionType::kContinuesHumongous);
    set_top(region, std::min(region.end, first.bottom + object_bytes));
    region.humongous_start = first.bottom;
  }
}

void RegionTable::grow_to(uint32_t regions) {
  capacity_.store(std::max(capacity(), regions), std::memory_order_relaxed);
}

}  // namespace heapstress::g1
