// A task is a slot that refers to a scavenged object, or a run of slots not yet looked at. Each slot is
// queued once, so only its object is raced for: a worker finds room, and then claims the object by swapping
// its gc_word. Only the winner copies it, so nobody reads an object while another thread updates its slots.
#include "allocators/parallel/scavenge_worker.hpp"

#include <cstring>
#include <utility>

namespace heapstress::parallel {
namespace {

constexpr size_t kCopyBufferBytes = 32 << 10;

// Small enough that what all workers leave unused is a small share of the space.
size_t copy_buffer_bytes(const Space& space, unsigned workers) {
  return std::min(kCopyBufferBytes, kit::round_down(space.range().bytes() / 32 / workers, kit::kWordBytes));
}

Address bump(Range& buffer, size_t bytes) { return std::exchange(buffer.start, buffer.start + bytes); }

// Most objects are a few words, for which a call to memcpy costs more than the copying.
void copy_after_gc_word(hs_ref to, const hs_object* from, size_t bytes) {
  constexpr size_t kPairBytes = 2 * kit::kWordBytes;
  auto* target = reinterpret_cast<std::byte*>(to);
  const auto* source = reinterpret_cast<const std::byte*>(from);
  to->shape = from->shape;
  if (bytes == sizeof(hs_object)) return;
  if (bytes > 3 * kPairBytes) {
    std::memcpy(target + kPairBytes, source + kPairBytes, bytes - kPairBytes);
    return;
  }
  if (bytes > 2 * kPairBytes) std::memcpy(target + kPairBytes, source + kPairBytes, kPairBytes);
  std::memcpy(target + bytes - kPairBytes, source + bytes - kPairBytes, kPairBytes);
}

}  // namespace

void ScavengeWorker::begin(const ScavengePlan& plan) {
  plan_ = plan;
  scavenged_ = heap_.scavenged();
  old_ = heap_.old.range();
  survivor_is_full_ = false;
  copies_until_forced_failure_ = plan.forced_failure_interval;
  outcome_ = {};
}

[[gnu::always_inline]] inline void ScavengeWorker::queue_young(std::span<hs_ref> slots) {
  const Range scavenged = scavenged_;
  // Backwards, so that they are popped, and their objects laid out, in the order of the slots.
  for (hs_ref* slot = slots.data() + slots.size(); slot-- != slots.data();) {
    if (!scavenged.contains(*slot)) continue;
    __builtin_prefetch(*slot, /*rw=*/1);
    queue_.push(kit::Task(slot));
  }
}

void ScavengeWorker::scan(std::span<hs_ref> slots) {
  queue_young(kit::split_into_runs(slots, [&](kit::Task run) { queue_.push(run); }));
}

void ScavengeWorker::drain_own() {
  for (kit::Task task; queue_.pop(task);) {
    if (task.is_run()) [[unlikely]] {
      queue_young(task.run());
    } else {
      forward(task.slot());
    }
  }
}

void ScavengeWorker::drain_all() {
  do {
    drain_own();
    for (kit::Task task; queues_.steal(index_, task); drain_own()) queue_.push(task);
  } while (!queues_.offer_termination());
}

void ScavengeWorker::forward(hs_ref* slot) {
  hs_ref object = *slot;
  const kit::GcWord word = kit::GcWord::load(object);
  hs_ref moved = word.is_forwarded() ? word.forwardee(object) : copy(object, word);
  *slot = moved;
  if (!old_.contains(slot) || old_.contains(moved)) return;
  // Another worker may be scanning this card, so it is dirtied at the end.
  const kit::Card card = heap_.cards.card_of(slot);
  if (cards_to_dirty_.empty() || cards_to_dirty_.back() != card) cards_to_dirty_.push_back(card);
}

[[gnu::always_inline]] inline hs_ref ScavengeWorker::copy(hs_ref object, kit::GcWord word) {
  if (plan_.forced_failure_interval != 0 && --copies_until_forced_failure_ == 0) [[unlikely]] {
    copies_until_forced_failure_ = plan_.forced_failure_interval;
    return leave_in_place(object, word);
  }
  const hs_shape shape = object->shape;
  const size_t bytes = hs_shape_bytes(shape);
  const bool is_of_age = word.age() >= plan_.tenuring_threshold;
  Address address = is_of_age ? 0 : allocate_survivor(bytes);
  const bool promotes = address == 0;
  if (promotes) address = allocate_old(bytes);
  if (address == 0) [[unlikely]]
    return leave_in_place(object, word);

  hs_ref copied = kit::object_at(address);
  if (!claim(object, word, kit::GcWord::copied_to(copied))) [[unlikely]] {
    undo_allocation(address, bytes);
    return word.forwardee(object);
  }
  copy_after_gc_word(copied, object, bytes);
  if (promotes) {
    heap_.starts.record(address, address + bytes);
    outcome_.promoted_bytes += bytes;
    if (!is_of_age) outcome_.overflow_bytes += bytes;
  } else {
    outcome_.survived_bytes += bytes;
  }
  word.older().store(copied);
  if (dedup_.is_candidate(shape, word.age(), promotes)) [[unlikely]]
    dedup_.enqueue(index_, copied);

  const std::span<hs_ref> slots(hs_slots(copied), hs_shape_slot_count(shape));
  if (slots.size() <= kit::Task::kMaxSlots) {
    queue_young(slots);
  } else {
    scan(slots);
  }
  return copied;
}

[[gnu::noinline]] hs_ref ScavengeWorker::leave_in_place(hs_ref object, kit::GcWord word) {
  if (!claim(object, word, word.with_failed_copy())) return word.forwardee(object);
  outcome_.failures.add(hs_object_bytes(object));
  left_in_place_.push_back(object);
  scan(kit::slots_of(object));
  return object;
}

// On failure, `word` becomes the winner's claim.
inline bool ScavengeWorker::claim(hs_ref object, kit::GcWord& word, kit::GcWord claimed) const {
  if (workers_ > 1) return kit::GcWord::replace(object, word, claimed);
  claimed.store(object);
  return true;
}

inline Address ScavengeWorker::allocate_survivor(size_t bytes) {
  if (survivor_buffer_.bytes() >= bytes) return bump(survivor_buffer_, bytes);
  return survivor_is_full_ ? 0 : allocate_survivor_slowly(bytes);
}

[[gnu::noinline]] Address ScavengeWorker::allocate_survivor_slowly(size_t bytes) {
  const size_t buffer_bytes = copy_buffer_bytes(heap_.to(), workers_);
  if (bytes > buffer_bytes / 8) return heap_.to().allocate(bytes);
  survivor_buffer_ = heap_.to().allocate_between(bytes, buffer_bytes);
  survivor_is_full_ = survivor_buffer_.bytes() == 0;
  return survivor_is_full_ ? 0 : bump(survivor_buffer_, bytes);
}

inline Address ScavengeWorker::allocate_old(size_t bytes) {
  return old_buffer_.bytes() >= bytes ? bump(old_buffer_, bytes) : allocate_old_slowly(bytes);
}

[[gnu::noinline]] Address ScavengeWorker::allocate_old_slowly(size_t bytes) {
  // A scavenge that promotes little takes small buffers, because what is left of them is lost.
  const size_t buffer_bytes =
      std::min(copy_buffer_bytes(heap_.old, workers_), (1 << 10) + outcome_.promoted_bytes);
  if (bytes > buffer_bytes / 8) return heap_.old.allocate(bytes);
  retire_old_buffer();
  const Range taken = heap_.old.allocate_between(bytes + kit::kMinObjectBytes, buffer_bytes);
  if (taken.bytes() == 0) return 0;
  old_buffer_ = {taken.start, taken.end - kit::kMinObjectBytes};
  return bump(old_buffer_, bytes);
}

[[gnu::noinline]] void ScavengeWorker::undo_allocation(Address start, size_t bytes) {
  const Range unused{start, start + bytes};
  if (old_.contains(kit::object_at(start))) {
    if (old_buffer_.start == unused.end) {
      old_buffer_.start = start;
    } else {
      fill_old(unused);
    }
  } else if (survivor_buffer_.start == unused.end) {
    survivor_buffer_.start = start;
  }
}

void ScavengeWorker::fill_old(Range range) {
  if (heap_.old.give_back(range)) return;
  kit::write_filler(range.start, range.bytes());
  heap_.starts.record(range.start, range.end);
}

void ScavengeWorker::retire_old_buffer() {
  if (old_buffer_.start != 0) fill_old({old_buffer_.start, old_buffer_.end + kit::kMinObjectBytes});
  old_buffer_ = {};
}

void ScavengeWorker::end(ScavengeOutcome& outcome) {
  retire_old_buffer();
  heap_.to().give_back(std::exchange(survivor_buffer_, {}));
  for (const kit::Card card : cards_to_dirty_) heap_.cards.set(card, kit::CardTable::kDirty);
  cards_to_dirty_.clear();
  for (hs_ref object : left_in_place_) kit::GcWord::load(object).without_failed_copy().store(object);
  left_in_place_ = {};

  outcome.survived_bytes += outcome_.survived_bytes;
  outcome.promoted_bytes += outcome_.promoted_bytes;
  outcome.overflow_bytes += outcome_.overflow_bytes;
  outcome.failures.merge(outcome_.failures);
}

}  // namespace heapstress::parallel
