// The regions and the side tables that describe them. It holds state and decides nothing.
//
// Invariants, outside pauses:
//  - The cards of young regions are kYoung. A dirty card is in exactly one log or one thread's buffer.
//  - A reference from a live old object to a young one lies in a dirty card.
//  - A reference from a live old object into another region with a complete remembered set lies in a dirty
//    card or in a card of that set.
//  - Old and survivor regions can be walked from bottom to top. Objects that the last marking found dead
//    keep their shape, but their slots mean nothing.
#pragma once

#include "allocators/g1/heap/region_table.hpp"
#include "allocators/g1/remset/card_log.hpp"
#include "allocators/g1/situations.hpp"
#include "allocators/kit/runtime/roots.hpp"
#include "allocators/kit/tracing/mark_bitmap.hpp"
#include "allocators/kit/tracing/object_starts.hpp"

namespace heapstress::g1 {

class Heap {
 public:
  Heap(const Settings& heap_settings, RegionTable::TypeListener on_type_change);

  /// From any thread. Null if no region is free.
  Region* take_region(RegionType type);
  /// From any thread. The memory is not yet zeroed.
  Range take_humongous(size_t object_bytes);

  /// Its cards are clean already.
  void free_region(Region& region);
  /// Frees all the regions of a humongous object.
  void free_humongous(Region& first);
  void clear_cards(const Region& region) { fill_cards(region, kit::CardTable::kClean); }
  /// Forgets what marking and remembered sets knew of a region's contents.
  void forget_contents(Region& region);
  /// Makes a region walkable with only the objects in `scratch_marks` left. Returns the end of the last.
  Address fill_around_marked(const Region& region);
  void poison_if_asked(Address start, Address end) const {
    if (settings.poison_freed_memory && start < end) kit::poison(start, end);
  }

  /// Gives the region an empty remembered set.
  void start_tracking(Region& region, bool is_complete);
  void stop_tracking(Region& region);
  std::unique_ptr<RememberedSet> make_remembered_set() const;
  /// Notes that an old slot refers into a region with a remembered set.
  void remember(const hs_ref* slot, hs_ref target) {
    if (regions.in_same_region(slot, target)) return;
    if (regions.containing(target).remembered_set->add(cards.card_of(slot)) ==
        RememberedSet::Added::kByCoarsening) [[unlikely]] {
      situations.add(Situation::kCoarsenedSet);
    }
  }
  /// True if the card was clean, which leaves it to the caller to log it.
  bool dirty(Card card) { return cards.exchange(card, kit::CardTable::kDirty) == kit::CardTable::kClean; }

  /// Whether the last finished marking found the object dead.
  bool is_known_dead(const Region& region, hs_ref object) const {
    return kit::address_of(object) < region.marked_top && !completed_marks->is_marked(object);
  }

  /// Starts to fetch what a scan of these cards will read. Inlined by force, since GCC drops the call of a
  /// function that only prefetches.
  [[gnu::always_inline]] void prefetch_cards(Card first, Card limit) const {
    __builtin_prefetch(starts.object_covering(cards.start_of(first)));
    for (Address line = cards.start_of(first); line < cards.start_of(limit); line += kit::kCacheLineBytes) {
      __builtin_prefetch(kit::object_at(line));
    }
  }

  /// Visits the slots in [from, limit) of an old or humongous region, leaving out known dead objects.
  /// `from` is the start of a card, and `limit` is at most the region's top.
  template <typename Visit>
  void for_each_live_span(const Region& region, Address from, Address limit, Visit visit) const {
    if (from >= limit) return;
    if (region.is_humongous()) {
      return visit(kit::slots_within(kit::object_at(region.humongous_start), from, limit));
    }
    for (Address at = kit::address_of(starts.object_covering(from)); at < limit;) {
      hs_ref object = kit::object_at(at);
      at = kit::end_of(object);
      if (!is_known_dead(region, object)) visit(kit::slots_within(object, from, limit));
    }
  }

  const Settings settings;
  RegionTable regions;
  kit::CardTable cards;
  kit::ObjectStarts starts;
  /// The running marking fills `next_marks`, and remark swaps the two.
  std::unique_ptr<kit::MarkBitmap> completed_marks, next_marks;
  /// For use within a pause, and clear between pauses.
  kit::MarkBitmap scratch_marks;

  std::vector<Region*> survivors;
  /// The old region that the next pause goes on filling, or null.
  Region* promotion_region = nullptr;

  alignas(kit::kCacheLineBytes) CardLog unrefined_cards;
  /// The remembered set of the whole young generation.
  CardLog young_cards;
  Situations situations;

 private:
  void fill_cards(const Region& region, uint8_t value) {
    cards.fill(cards.card_of(region.bottom), cards.card_of(region.end), value);
  }
};

/// The self-check of -XX:+VerifyBeforeGC and -XX:+VerifyAfterGC. Traces from the roots, with the world
/// stopped, and tests each reference against the invariants above. Aborts at the first that is broken.
void verify_heap(Heap& heap, kit::RootSet& roots, const char* when);

}  // namespace heapstress::g1
