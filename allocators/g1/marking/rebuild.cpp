#include "allocators/g1/marking/rebuild.hpp"

#include <algorithm>

namespace heapstress::g1 {

void Rebuild::begin() {
  assert(kit::world_is_stopped());
  pieces_.clear();
  next_ = 0;
  has_sets_to_fill_ = std::ranges::any_of(heap_.regions.all(), [](const Region& region) {
    return region.remembered_set != nullptr && !region.remembered_set_is_complete;
  });
  if (!has_sets_to_fill_ && !heap_.settings.poison_freed_memory) return;
  for (Region& region : heap_.regions.all()) {
    if (!region.is_old_or_humongous()) continue;
    region.rebuild_top = region.top();
    for (Address start = region.bottom; start < region.top(); start += kPieceBytes) pieces_.push_back(start);
  }
}

void Rebuild::run_slice(kit::Gang& gang, size_t budget_slots) {
  const size_t pieces_each = kit::divide_up(budget_slots * kit::kWordBytes, kPieceBytes);
  const size_t count = std::min(pieces_each * gang.size(), pieces_.size() - next_);
  gang.for_each_index(count, [&](unsigned, size_t index) { scan_piece(pieces_[next_ + index]); });
  next_ += count;
}

void Rebuild::scan_piece(Address start) {
  // A region that has been freed since remark has its rebuild_top at the bottom.
  const Region& region = heap_.regions.containing(start);
  const Address limit = std::min(start + kPieceBytes, region.rebuild_top);
  if (heap_.settings.poison_freed_memory)
    poison_dead_objects(region, start, std::min(limit, region.marked_top));
  if (!has_sets_to_fill_ || start >= limit) return;
  // Hopping from header to header is too irregular for the processor to fetch ahead by itself.
  heap_.prefetch_cards(heap_.cards.card_of(start), heap_.cards.card_of(limit));
  const TargetFlags target_flags = heap_.regions.target_flags();
  heap_.for_each_live_span(region, start, limit, [this, target_flags](std::span<hs_ref> slots) {
    for (const hs_ref& slot : slots) {
      hs_ref target = hs_slot_read(&slot);
      if ((target_flags.of(target) & kTracked) != 0) heap_.remember(&slot, target);
    }
  });
}

void Rebuild::poison_dead_objects(const Region& region, Address from, Address limit) {
  if (from >= limit || region.is_humongous()) return;
  for (hs_ref object = heap_.starts.object_covering(from); kit::address_of(object) < limit;
       object = kit::object_at(kit::end_of(object))) {
    if (kit::address_of(object) >= from && heap_.is_known_dead(region, object)) {
      kit::poison(kit::address_of(hs_slots(object)), kit::end_of(object));
    }
  }
}

}  // namespace heapstress::g1
