// One worker's copying in a generational pause.
//
// A task is a slot that refers to a collected object, or a run of a long array's slots. Each slot is queued
// once, so workers race only for objects. A worker finds room, and then claims the object by replacing its
// gc_word with a forwarding address. The winner copies it and scans the copy; the others take the address and
// never look inside. An object goes to the survivor space until it is of age or that is full, and then to the
// old space. One for which there is no room is forwarded to itself, and stays where it is.
//
// The card of an old slot whose target stays young is only noted, since another worker may be scanning it.
//
// A collector derives from Copier<itself>, and says what its heap is like:
//
//   scan(slots, holder_is_old)      calls `queue` for each slot that refers to a collected object
//   is_young(object)                of a collected object
//   is_old_slot(slot)               whether it lies in an object that is old once the pause ends
//   stays_young(copy)
//   note_kept_in_place(object)
#pragma once

#include <cassert>
#include <cstring>
#include <vector>

#include "allocators/kit/copying/copy_buffer.hpp"
#include "allocators/kit/copying/copy_totals.hpp"
#include "allocators/kit/runtime/string_dedup.hpp"
#include "allocators/kit/runtime/world.hpp"
#include "allocators/kit/tracing/object_starts.hpp"
#include "allocators/kit/tracing/work_queues.hpp"

namespace heapstress::kit {

struct CopyRules {
  uint32_t tenuring_threshold = 0;
  uint64_t forced_failure_interval = 0;  // every so many copies fail; zero for none
};

/// What the copiers of one pause share.
struct CopyContext {
  CopyRules rules;
  WorkQueues& queues;
  CopySpace &survivor_space, &old_space;
  const CardTable& cards;
  ObjectStarts& starts;
  StringDedup& dedup;
};

/// Where a collected object is now, or null if nothing has reached it.
inline hs_ref forwardee_or_null(hs_ref object) {
  const GcWord word = GcWord::load(object);
  return word.is_forwarded() ? word.forwardee(object) : nullptr;
}

template <class Collector>
class alignas(kCacheLineBytes) Copier {
 public:
  Copier(const CopyContext& context, unsigned worker)
      : context_(context),
        queue_(context.queues.of(worker)),
        worker_(worker),
        is_alone_(context.queues.worker_count() == 1),
        survivor_buffer_(context.survivor_space),
        old_buffer_(context.old_space),
        copies_until_forced_failure_(context.rules.forced_failure_interval) {
    assert(world_is_stopped());
  }

  /// Only queues work.
  void scan_root(hs_ref* slot) { collector().scan({slot, 1}, false); }
  size_t queued_tasks() const { return queue_.private_size(); }

  [[gnu::noinline]] void drain_own_queue() {
    for (Task task; queue_.pop(task);) {
      if (task.is_run()) [[unlikely]] {
        collector().scan(task.run(), collector().is_old_slot(task.run().data()));
      } else {
        update_slot(task.slot());
      }
    }
  }

  /// Returns when there is nothing left to steal either.
  void drain_and_steal() {
    drain_own_queue();
    for (Task task; context_.queues.steal(worker_, task);) {
      queue_.push(task);
      drain_own_queue();
    }
  }

  // ---- Once every worker has drained. ----
  void retire_buffers() {
    assert(queued_tasks() == 0);
    survivor_buffer_.retire();
    old_buffer_.retire();
  }
  const CopyTotals& totals() const { return totals_; }
  const std::vector<Card>& cards_to_dirty() const { return cards_to_dirty_; }

  /// Shares a long array out in runs.
  [[gnu::always_inline]] void scan_in_runs(std::span<hs_ref> slots, bool holder_is_old) {
    collector().scan(split_into_runs(slots, [this](Task run) { queue_.push(run); }), holder_is_old);
  }

 protected:
  [[gnu::always_inline]] void queue(hs_ref* slot, hs_ref target) {
    __builtin_prefetch(target, /*rw=*/1);
    queue_.push(Task(slot));
  }

  /// For an object that this worker has forwarded to itself.
  void keep_in_place(hs_ref object) {
    collector().note_kept_in_place(object);
    scan_in_runs(slots_of(object), true);
  }

 private:
  Collector& collector() { return static_cast<Collector&>(*this); }

  [[gnu::always_inline]] void update_slot(hs_ref* slot) {
    hs_ref object = *slot;
    const GcWord word = GcWord::load(object);
    hs_ref moved = word.is_forwarded() ? word.forwardee(object) : copy(object, word);
    *slot = moved;
    if (!collector().stays_young(moved) || !collector().is_old_slot(slot)) return;
    const Card card = context_.cards.card_of(slot);
    if (card != last_card_) cards_to_dirty_.push_back(last_card_ = card);
  }

  [[gnu::always_inline]] hs_ref copy(hs_ref object, GcWord word) {
    const hs_shape shape = object->shape;
    const size_t bytes = hs_shape_bytes(shape);
    const bool was_young = collector().is_young(object);
    const unsigned age = word.age();
    bool promotes = !was_young || age >= context_.rules.tenuring_threshold;
    const Address start = allocate(bytes, promotes);
    if (start == 0) [[unlikely]]
      return fail_to_copy(object, word);

    hs_ref copied = object_at(start);
    if (!claim(object, word, GcWord::copied_to(copied))) [[unlikely]] {
      (promotes ? old_buffer_ : survivor_buffer_).undo(start, bytes);
      ++totals_.lost_races;
      return word.forwardee(object);
    }
    copy_body(copied, object, bytes);
    if (promotes) {
      context_.starts.record(start, start + bytes);
      (was_young ? totals_.promoted[age] : totals_.moved_old_bytes) += bytes;
    } else {
      word = word.older();
      totals_.survived[age] += bytes;
    }
    copied->gc_word = word.bits();
    if (context_.dedup.is_candidate(shape, age, promotes) && was_young) [[unlikely]]
      context_.dedup.enqueue(worker_, copied);
    scan_in_runs({hs_slots(copied), hs_shape_slot_count(shape)}, promotes);
    return copied;
  }

  [[gnu::always_inline]] Address allocate(size_t bytes, bool& promotes) {
    // Without forced failures the count starts at zero, and would take centuries to come round.
    if (--copies_until_forced_failure_ == 0) [[unlikely]] {
      copies_until_forced_failure_ = context_.rules.forced_failure_interval;
      return 0;
    }
    if (!promotes) {
      if (const Address start = survivor_buffer_.allocate(bytes)) return start;
      promotes = true;
    }
    return old_buffer_.allocate(bytes);
  }

  /// On failure, `word` becomes the winner's claim.
  bool claim(hs_ref object, GcWord& word, GcWord forwarding) const {
    if (!is_alone_) return GcWord::replace(object, word, forwarding);
    forwarding.store(object);
    return true;
  }

  [[gnu::noinline]] hs_ref fail_to_copy(hs_ref object, GcWord word) {
    if (!claim(object, word, word.with_failed_copy())) return word.forwardee(object);
    const size_t bytes = hs_object_bytes(object);
    totals_.failures.add(bytes);
    if (collector().is_young(object)) totals_.failed[word.age()] += bytes;
    keep_in_place(object);
    return object;
  }

  /// All but the gc_word. Most objects are so small that a call would cost more than the copy.
  [[gnu::always_inline]] static void copy_body(hs_ref copied, hs_ref object, size_t object_bytes) {
    auto* to = reinterpret_cast<char*>(copied) + offsetof(hs_object, shape);
    const auto* from = reinterpret_cast<const char*>(object) + offsetof(hs_object, shape);
    const size_t bytes = object_bytes - offsetof(hs_object, shape);
    if (bytes < 16) {
      copied->shape = object->shape;
    } else if (bytes <= 32) {
      copy_both_ends<16>(to, from, bytes);
    } else if (bytes <= 64) {
      copy_both_ends<32>(to, from, bytes);
    } else {
      std::memcpy(to, from, bytes);
    }
  }

  /// Two overlapping moves of a fixed size, for `bytes` from one to two times that size.
  template <size_t kMoveBytes>
  static void copy_both_ends(char* to, const char* from, size_t bytes) {
    std::memcpy(to, from, kMoveBytes);
    std::memcpy(to + bytes - kMoveBytes, from + bytes - kMoveBytes, kMoveBytes);
  }

  const CopyContext context_;
  WorkQueue& queue_;
  const unsigned worker_;
  const bool is_alone_;
  CopyBuffer survivor_buffer_, old_buffer_;
  uint64_t copies_until_forced_failure_;
  Card last_card_ = UINT32_MAX;
  std::vector<Card> cards_to_dirty_;
  CopyTotals totals_;
};

}  // namespace heapstress::kit
