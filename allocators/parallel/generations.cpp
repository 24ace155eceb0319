#include "allocators/parallel/generations.hpp"

#include "allocators/parallel/settings.hpp"

namespace heapstress::parallel {

Generations::Generations(size_t heap_bytes)
    : memory_(heap_bytes, kit::ReservedMemory::Pages::kHuge, kSpaceAlignment),
      cards(memory_.start(), heap_bytes),
      starts(memory_.start(), heap_bytes) {}

Range Generations::scavenged() const {
  return from_index_ == 0 ? Range{young().start, eden.range().end} : Range{eden.range().start, young().end};
}

std::array<Range, 4> Generations::used_ranges() const {
  return {old.used(), survivors_[0].used(), eden.used(), survivors_[1].used()};
}

size_t Generations::used_bytes() const {
  size_t bytes = 0;
  for (const Range& range : used_ranges()) bytes += range.bytes();
  return bytes;
}

Address Generations::allocate_old(size_t bytes) {
  const Address start = old.allocate(bytes);
  if (start != 0) starts.record(start, start + bytes);
  return start;
}

void Generations::remember(std::span<hs_ref> slots) {
  if (slots.empty() || !old.range().contains(slots.data())) return;
  const kit::Card first = cards.card_of(&slots.front());
  const kit::Card last = cards.card_of(&slots.back());
  for (kit::Card card = first; card <= last; ++card) cards.set(card, kit::CardTable::kDirty);
}

void Generations::swap_survivors(YoungSizes sizes) {
  from_index_ = 1 - from_index_;
  const Range all = young();
  if (from_index_ == 0) {
    const size_t used_bytes = from().used_bytes();
    from().reset(
        {all.start, all.start + std::max(sizes.survivor_bytes, kit::round_up(used_bytes, kSpaceAlignment))},
        used_bytes);
    to().reset({all.end - sizes.survivor_bytes, all.end});
  } else {
    to().reset({all.start, all.start + sizes.survivor_bytes});
  }
  place_eden(sizes.eden_bytes);
}

void Generations::lay_out(size_t live_bytes, size_t old_bytes, YoungSizes sizes) {
  old.reset({memory_.start(), memory_.start() + old_bytes}, live_bytes);
  const Range all = young();
  survivors_[0].reset({all.start, all.start + sizes.survivor_bytes});
  survivors_[1].reset({all.end - sizes.survivor_bytes, all.end});
  place_eden(sizes.eden_bytes);
}

void Generations::place_eden(size_t bytes) {
  const Address start = survivors_[0].range().end;
  eden.reset({start, std::min(start + bytes, survivors_[1].range().start)});
}

}  // namespace heapstress::parallel
