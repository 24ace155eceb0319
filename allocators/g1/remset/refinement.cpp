#include "allocators/g1/remset/refinement.hpp"

#include <algorithm>

namespace heapstress::g1 {
namespace {

/// Returns whether the card refers to a young object. If so, it may have left other references unrecorded.
bool scan_for_refinement(Heap& heap, Card card) {
  const Address start = heap.cards.start_of(card);
  const Region& region = heap.regions.containing(start);
  bool refers_to_young = false;
  const auto scan = [&, target_flags = heap.regions.target_flags()](std::span<hs_ref> slots) {
    for (auto slot = slots.begin(); slot != slots.end() && !refers_to_young; ++slot) {
      hs_ref target = hs_slot_read(&*slot);
      const RegionFlags flags = target_flags.of(target);
      refers_to_young = (flags & kYoung) != 0;
      if ((flags & kTracked) != 0) heap.remember(&*slot, target);
    }
  };
  heap.for_each_live_span(region, start, std::min(start + kit::kCardBytes, region.top()), scan);
  return refers_to_young;
}

}  // namespace

void refine_one_buffer(Heap& heap) {
  assert(!kit::world_is_stopped());
  CardBuffer buffer = heap.unrefined_cards.take();
  heap.situations.add(Situation::kConcurrentRefinement, buffer.size());
  std::ranges::sort(buffer);

  CardBuffer young;
  for (size_t index = 0; index < buffer.size(); ++index) {
    constexpr size_t kCardsAhead = 3;
    const Card ahead = buffer[std::min(index + kCardsAhead, buffer.size() - 1)];
    heap.prefetch_cards(ahead, ahead + 1);
    const Card card = buffer[index];
    heap.cards.exchange(card, kit::CardTable::kClean);
    const bool refers_to_young = scan_for_refinement(heap, card);
    heap.situations.add(Situation::kCardDirtiedDuringRefinement,
                        heap.cards.get(card) == kit::CardTable::kDirty);
    if (refers_to_young && heap.dirty(card)) young.push_back(card);
  }
  heap.young_cards.add(young);
}

}  // namespace heapstress::g1
