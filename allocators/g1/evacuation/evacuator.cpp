#include "allocators/g1/evacuation/evacuator.hpp"

#include <cstring>

namespace heapstress::g1 {
namespace {

using kit::GcWord;

/// Two overlapping moves of a fixed size, for `bytes` from one to two times that size.
template <size_t kMoveBytes>
void copy_both_ends(char* to, const char* from, size_t bytes) {
  std::memcpy(to, from, kMoveBytes);
  std::memcpy(to + bytes - kMoveBytes, from + bytes - kMoveBytes, kMoveBytes);
}

/// All but the gc_word. Most objects are so small that a call would cost more than the copy.
inline void copy_body(hs_ref copy, hs_ref object, size_t object_bytes) {
  auto* to = reinterpret_cast<char*>(copy) + offsetof(hs_object, shape);
  const auto* from = reinterpret_cast<const char*>(object) + offsetof(hs_object, shape);
  const size_t bytes = object_bytes - offsetof(hs_object, shape);
  if (bytes < 16) {
    copy->shape = object->shape;
  } else if (bytes <= 32) {
    copy_both_ends<16>(to, from, bytes);
  } else if (bytes <= 64) {
    copy_both_ends<32>(to, from, bytes);
  } else {
    std::memcpy(to, from, bytes);
  }
}

}  // namespace

Evacuator::Evacuator(CopyContext& context, unsigned worker)
    : context_(context),
      heap_(context.heap),
      regions_(heap_.regions),
      queue_(context.queues.of(worker)),
      worker_(worker),
      is_alone_(heap_.settings.parallel_threads == 1),
      survivor_buffer_(context.survivor_space),
      old_buffer_(context.old_space),
      copies_until_forced_failure_(context.forced_failure_interval) {}

void Evacuator::keep_pinned(hs_ref object) {
  GcWord::load(object).with_failed_copy().store(object);
  keep_in_place(object);
}

[[gnu::always_inline]] inline void Evacuator::scan_object(hs_ref object, uint32_t slot_count, bool is_old) {
  const std::span<hs_ref> slots =
      kit::split_into_runs({hs_slots(object), slot_count}, [this](kit::Task run) { queue_.push(run); });
  is_old ? scan<true>(slots) : scan<false>(slots);
}

inline bool Evacuator::install(hs_ref object, GcWord& expected, GcWord forwarding) const {
  if (!is_alone_) return GcWord::replace(object, expected, forwarding);
  forwarding.store(object);
  return true;
}

[[gnu::always_inline]] inline Address Evacuator::allocate(size_t bytes, bool& promoted) {
  // Without forced failures the count starts at zero, and would take centuries to come round.
  if (--copies_until_forced_failure_ == 0) [[unlikely]] {
    copies_until_forced_failure_ = context_.forced_failure_interval;
    return 0;
  }
  if (!promoted) {
    if (const Address start = survivor_buffer_.allocate(bytes)) return start;
    promoted = totals_.survivors_overflowed = true;
  }
  return old_buffer_.allocate(bytes);
}

[[gnu::always_inline]] inline hs_ref Evacuator::copy(hs_ref object, GcWord word) {
  const hs_shape shape = object->shape;
  const size_t bytes = hs_shape_bytes(shape);
  const bool was_young = (regions_.flags_of(object) & kYoung) != 0;
  const unsigned age = word.age();
  bool promoted = !was_young || age >= context_.tenuring_threshold;
  const Address start = allocate(bytes, promoted);
  if (start == 0) [[unlikely]]
    return fail_to_copy(object, word);

  hs_ref copy = kit::object_at(start);
  if (!install(object, word, GcWord::copied_to(copy))) [[unlikely]] {
    (promoted ? old_buffer_ : survivor_buffer_).undo(start, bytes);
    return word.forwardee(object);
  }
  copy_body(copy, object, bytes);
  if (promoted) {
    heap_.starts.record(start, start + bytes);
  } else {
    word = word.older();
    totals_.survivor_bytes_by_age[word.age()] += bytes;
  }
  copy->gc_word = word.bits();

  totals_.copied_bytes += bytes;
  if (was_young) {
    totals_.live_bytes_by_age[age] += bytes;
    if (context_.dedup.is_candidate(shape, age, promoted)) [[unlikely]]
      context_.dedup.enqueue(worker_, copy);
  }
  scan_object(copy, hs_shape_slot_count(shape), promoted);
  return copy;
}

hs_ref Evacuator::fail_to_copy(hs_ref object, GcWord word) {
  if (!install(object, word, word.with_failed_copy())) return word.forwardee(object);
  const size_t bytes = hs_object_bytes(object);
  totals_.failures.add(bytes);
  if ((regions_.flags_of(object) & kYoung) != 0) totals_.live_bytes_by_age[word.age()] += bytes;
  keep_in_place(object);
  return object;
}

void Evacuator::keep_in_place(hs_ref object) {
  ++totals_.kept_in_place;
  heap_.scratch_marks.mark(object);
  scan_object(object, hs_slot_count(object), true);
}

[[gnu::always_inline]] inline void Evacuator::update_slot(hs_ref* slot) {
  hs_ref object = *slot;
  const GcWord word = GcWord::load(object);
  hs_ref moved = word.is_forwarded() ? word.forwardee(object) : copy(object, word);
  *slot = moved;

  if (!stays_young(moved) || !regions_.contains(slot) || stays_young(slot)) return;
  const Card card = heap_.cards.card_of(slot);
  if (card != last_card_) cards_to_redirty_.push_back(last_card_ = card);
}

[[gnu::always_inline]] inline void Evacuator::process(kit::Task task) {
  if (!task.is_run()) return update_slot(task.slot());
  stays_young(task.run().data()) ? scan<false>(task.run()) : scan<true>(task.run());
}

void Evacuator::drain_own_queue() {
  for (kit::Task task; queue_.pop(task);) process(task);
}

void Evacuator::drain_and_steal() {
  drain_own_queue();
  for (kit::Task task; context_.queues.steal(worker_, task);) {
    queue_.push(task);
    drain_own_queue();
  }
}

void Evacuator::retire_buffers() {
  survivor_buffer_.retire();
  old_buffer_.retire();
}

}  // namespace heapstress::g1
