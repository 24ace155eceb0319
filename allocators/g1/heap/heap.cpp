#include "allocators/g1/heap/heap.hpp"

namespace heapstress::g1 {

Heap::Heap(const Settings& heap_settings, RegionTable::TypeListener on_type_change)
    : settings(heap_settings),
      regions(settings, std::move(on_type_change)),
      cards(regions.start(), regions.bytes()),
      starts(regions.start(), regions.bytes()),
      completed_marks(std::make_unique<kit::MarkBitmap>(regions.start(), regions.bytes())),
      next_marks(std::make_unique<kit::MarkBitmap>(regions.start(), regions.bytes())),
      scratch_marks(regions.start(), regions.bytes()) {
  for (Region& region : regions.all()) forget_contents(region);
}

Region* Heap::take_region(RegionType type) {
  Region* region = regions.take(type);
  if (region != nullptr && region->is_young()) fill_cards(*region, kit::CardTable::kYoung);
  return region;
}

Range Heap::take_humongous(size_t object_bytes) {
  Region* first = regions.take_humongous(object_bytes);
  if (first == nullptr) return {};
  start_tracking(*first, true);
  return {first->bottom, first->bottom + object_bytes};
}

void Heap::free_region(Region& region) {
  assert(kit::world_is_stopped());
  poison_if_asked(region.bottom, region.top());
  forget_contents(region);
  regions.set_type(region, RegionType::kFree);
  regions.set_top(region, region.bottom);
}

void Heap::free_humongous(Region& first) {
  for (Region& region : regions.humongous_run(first)) {
    clear_cards(region);
    free_region(region);
  }
}

void Heap::forget_contents(Region& region) {
  stop_tracking(region);
  region.marking_top = region.marked_top = region.rebuild_top = region.bottom;
}

Address Heap::fill_around_marked(const Region& region) {
  Address filled = region.bottom;
  scratch_marks.for_each_marked(region.bottom, region.top(), [&](hs_ref object) {
    const Address start = kit::address_of(object);
    if (filled < start) {
      poison_if_asked(filled, start);
      kit::write_filler(filled, start - filled);
      starts.record(filled, start);
    }
    filled = kit::end_of(object);
    starts.record(start, filled);
  });
  return filled;
}

std::unique_ptr<RememberedSet> Heap::make_remembered_set() const {
  return std::make_unique<RememberedSet>(RememberedSet::Layout{
      settings.max_regions, regions.shift() - kit::kCardShift, settings.sparse_cards, settings.fine_tables});
}

void Heap::start_tracking(Region& region, bool is_complete) {
  region.remembered_set = make_remembered_set();
  region.remembered_set_is_complete = is_complete;
  regions.flags(region) |= kTracked;
}

void Heap::stop_tracking(Region& region) {
  region.remembered_set.reset();
  region.remembered_set_is_complete = false;
  regions.flags(region) &= ~kTracked;
}

}  // namespace heapstress::g1
