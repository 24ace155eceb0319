#include "allocators/g1/full/compactor.hpp"

#include <cstring>

#include "allocators/kit/tracing/gc_word.hpp"

namespace heapstress::g1 {

void Compactor::set_destination(hs_ref object, Address destination) const {
  kit::GcWord::load(object).with_destination(heap_.regions.start(), destination).store(object);
}

void Compactor::plan_ordinary(Region& region) {
  vacant_.push_back(&region);
  sources_.push_back(&region);
  heap_.scratch_marks.for_each_marked(region.bottom, region.top(), [&](hs_ref object) {
    set_destination(object, place(hs_object_bytes(object)));
  });
}

/// A region's objects fit into one region, so each needs at most one new target, and brings one with it.
Address Compactor::place(size_t bytes) {
  if (target_ == nullptr || placements_[target_->index].used_bytes + bytes > heap_.settings.region_bytes) {
    target_ = &take_vacant_run(1);
  }
  size_t& used_bytes = placements_[target_->index].used_bytes;
  return target_->bottom + std::exchange(used_bytes, used_bytes + bytes);
}

void Compactor::plan_pinned(Region& region) {
  pinned_.push_back(&region);
  heap_.scratch_marks.for_each_marked(
      region.bottom, region.top(), [&](hs_ref object) { set_destination(object, kit::address_of(object)); });
}

void Compactor::plan_humongous(Region& first, bool may_move) {
  sources_.push_back(&first);
  const std::span<Region> run = heap_.regions.humongous_run(first);
  const Region* destination = &first;
  if (may_move) {
    for (Region& region : run) vacant_.push_back(&region);
    destination = &take_vacant_run(run.size());
    heap_.situations.add(Situation::kHumongousMoved, destination != &first);
  }
  hs_ref object = kit::object_at(first.bottom);
  placements_[destination->index].humongous_bytes = hs_object_bytes(object);
  set_destination(object, destination->bottom);
}

/// The lowest run of adjacent vacant regions. There is one, since the caller has just vacated as many.
Region& Compactor::take_vacant_run(size_t length) {
  size_t start = 0;
  while (vacant_[start + length - 1]->index != vacant_[start]->index + length - 1) ++start;
  Region& first = *vacant_[start];
  vacant_.erase(vacant_.begin() + start, vacant_.begin() + start + length);
  return first;
}

Address Compactor::move(hs_ref object) const {
  kit::GcWord word = kit::GcWord::load(object);
  hs_ref destination = word.destination(heap_.regions.start());
  if (destination != object) std::memmove(destination, object, hs_object_bytes(object));
  word.without_destination().store(destination);
  return kit::address_of(destination);
}

void Compactor::move_objects() {
  for (const Region* region : sources_) {
    heap_.scratch_marks.for_each_marked(region->bottom, region->top(), [&](hs_ref object) {
      const Address start = move(object);
      if (!region->is_humongous()) heap_.starts.record(start, kit::end_of(kit::object_at(start)));
    });
  }
  for (const Region* region : pinned_) {
    heap_.scratch_marks.for_each_marked(region->bottom, region->top(), [&](hs_ref object) { move(object); });
    placements_[region->index].used_bytes = heap_.fill_around_marked(*region) - region->bottom;
  }
}

}  // namespace heapstress::g1
