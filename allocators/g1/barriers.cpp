#include "allocators/g1/barriers.hpp"

#include "allocators/g1/remset/refinement.hpp"

namespace heapstress::g1 {

// The atomic accesses log the old value after the write. That is soon enough: no pause comes in between.
hs_ref Barriers::exchange(hs_ref* slot, hs_ref value) {
  hs_ref previous = __atomic_exchange_n(slot, value, __ATOMIC_SEQ_CST);
  if (snapshot_.is_active()) overwritten(previous);
  stored(slot, value);
  return previous;
}

hs_ref Barriers::compare_exchange(hs_ref* slot, hs_ref expected, hs_ref value) {
  if (__atomic_compare_exchange_n(slot, &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    if (snapshot_.is_active()) overwritten(expected);
    stored(slot, value);
  }
  return expected;
}

void Barriers::copy_slots(const hs_ref* from, hs_ref* to, size_t count) {
  if (snapshot_.is_active()) {
    for (size_t index = 0; index < count; ++index) overwritten(hs_slot_read(to + index));
  }
  kit::move_slots(from, to, count);
  stored_range(to, count);
}

void Barriers::copy_contents(hs_ref original, hs_ref copy) {
  kit::copy_contents(original, copy);
  stored_range(hs_slots(copy), hs_slot_count(copy));
}

void Barriers::stored_range(const hs_ref* first, size_t count) {
  if (count == 0 || heap_.cards.get(heap_.cards.card_of(first)) == kit::CardTable::kYoung) return;
  const Card last = heap_.cards.card_of(first + count - 1);
  for (Card card = heap_.cards.card_of(first); card <= last; ++card) {
    dirty_card_of(kit::slot_at(heap_.cards.start_of(card)));
  }
}

void Barriers::weakly_read(hs_ref object) {
  if (!snapshot_.is_active()) return;
  heap_.situations.add(Situation::kWeakReadDuringMarking);
  keep_alive(object);
}

void Barriers::log_for_marking(hs_ref object) {
  overwritten_.push_back(object);
  if (overwritten_.size() >= heap_.settings.snapshot_buffer_entries) flush_overwritten();
}

void Barriers::flush_overwritten() {
  heap_.situations.add(Situation::kStoreDuringMarking, std::exchange(stores_during_marking_, 0));
  if (snapshot_.is_active()) snapshot_.shade(overwritten_);
  overwritten_.clear();
}

void Barriers::publish_full_buffer() {
  flush_cards();
  dirty_cards_.reserve(heap_.settings.card_buffer_entries);
  if (refinement_is_due(heap_)) wake_refinement_();
}

}  // namespace heapstress::g1
