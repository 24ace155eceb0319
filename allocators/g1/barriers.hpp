#pragma once

#include "allocators/g1/heap/heap.hpp"
#include "allocators/g1/marking/snapshot.hpp"

namespace heapstress::g1 {

/// One thread's writes to the heap, and the two logs that they feed: overwritten references for marking,
/// and dirty cards for the remembered sets.
class Barriers {
 public:
  /// `wake_refinement` is called when dirty cards have piled up.
  Barriers(Heap& heap, Snapshot& snapshot, std::function<void()> wake_refinement)
      : heap_(heap), snapshot_(snapshot), wake_refinement_(std::move(wake_refinement)) {}

  void store(hs_ref* slot, hs_ref value) {
    if (snapshot_.is_active()) overwritten(hs_slot_read(slot));
    hs_slot_write(slot, value);
    stored(slot, value);
  }
  hs_ref exchange(hs_ref* slot, hs_ref value);
  hs_ref compare_exchange(hs_ref* slot, hs_ref expected, hs_ref value);
  void copy_slots(const hs_ref* from, hs_ref* to, size_t count);
  /// Fills a new object of the same shape.
  void copy_contents(hs_ref original, hs_ref copy);

  /// Makes the running marking, if any, keep an object that it might not find by itself.
  void keep_alive(hs_ref object) {
    if (snapshot_.is_active() && snapshot_.is_unmarked(object)) log_for_marking(object);
  }
  /// For a reference that a weak table hands to a mutator.
  void weakly_read(hs_ref object);
  /// The slow part of the card barrier, for a slot that is not young.
  void dirty_card_of(const hs_ref* slot) {
    const Card card = heap_.cards.card_of(slot);
    if (!heap_.dirty(card)) return;
    dirty_cards_.push_back(card);
    if (dirty_cards_.size() >= heap_.settings.card_buffer_entries) publish_full_buffer();
  }

  // From this thread, or while it is stopped.
  void flush_cards() { heap_.unrefined_cards.add(dirty_cards_); }
  void flush_overwritten();

 private:
  void overwritten(hs_ref previous) {
    ++stores_during_marking_;
    if (previous != nullptr && snapshot_.is_unmarked(previous)) log_for_marking(previous);
  }
  bool needs_card(const hs_ref* slot, hs_ref value) const {
    return value != nullptr && !heap_.regions.in_same_region(slot, value) &&
           heap_.cards.get(heap_.cards.card_of(slot)) != kit::CardTable::kYoung;
  }
  void stored(const hs_ref* slot, hs_ref value) {
    if (needs_card(slot, value)) dirty_card_of(slot);
  }
  void stored_range(const hs_ref* first, size_t count);
  void log_for_marking(hs_ref object);
  void publish_full_buffer();

  Heap& heap_;
  Snapshot& snapshot_;
  std::function<void()> wake_refinement_;
  CardBuffer dirty_cards_;
  std::vector<hs_ref> overwritten_;
  uint64_t stores_during_marking_ = 0;
};

}  // namespace heapstress::g1
