// One worker's copying.
//
// A task is a slot that refers into the collection set, or a run of a long array's slots. Whoever first
// replaces an object's gc_word with a forwarding address copies it and scans the copy; others take the
// address and never look inside. An object for which there is no room, or which is pinned, is forwarded to
// itself and marked in the scratch bitmap, and its region turns old.
//
// Slots that end up in old regions are remembered here: by a card to redirty if their target stays young,
// and directly in the target's remembered set if it has one.
#pragma once

#include "allocators/g1/evacuation/copy_space.hpp"
#include "allocators/kit/report/records.hpp"
#include "allocators/kit/runtime/string_dedup.hpp"
#include "allocators/kit/tracing/gc_word.hpp"
#include "allocators/kit/tracing/work_queues.hpp"

namespace heapstress::g1 {

/// What the evacuators of one pause share.
struct CopyContext {
  Heap& heap;
  kit::WorkQueues& queues;
  kit::StringDedup& dedup;
  CopySpace survivor_space, old_space;
  uint32_t tenuring_threshold;
  uint64_t forced_failure_interval;  // zero for none
  /// By region: whether a reference to a humongous candidate has been seen.
  std::vector<std::atomic<bool>>& reached;
};

struct CopyTotals {
  size_t copied_bytes = 0;
  kit::AgeTable live_bytes_by_age{};      // of young objects, by their age before the pause
  kit::AgeTable survivor_bytes_by_age{};  // by their age after it
  kit::CopyFailures failures;
  size_t kept_in_place = 0;
  bool survivors_overflowed = false;
};

class alignas(kit::kCacheLineBytes) Evacuator {
 public:
  Evacuator(CopyContext& context, unsigned worker);

  /// These three only queue work.
  void scan_root(hs_ref* slot) { scan<false>({slot, 1}); }
  [[gnu::always_inline]] void scan_old_slots(std::span<hs_ref> slots) {
    // Few slots of a dirty card lead anywhere that matters.
    const TargetFlags target_flags = regions_.target_flags();
#pragma GCC unroll 2
    for (hs_ref& slot : slots) {
      if (const RegionFlags flags = target_flags.of(slot)) [[unlikely]]
        follow<true>(&slot, slot, flags);
    }
  }
  void keep_pinned(hs_ref object);

  size_t queued_tasks() const { return queue_.private_size(); }
  void drain_own_queue();
  /// Returns when there is nothing left to steal either.
  void drain_and_steal();
  void retire_buffers();

  const CopyTotals& totals() const { return totals_; }
  const CardBuffer& cards_to_redirty() const { return cards_to_redirty_; }

 private:
  template <bool kHolderIsOld>
  [[gnu::always_inline]] void scan(std::span<hs_ref> slots) {
    // Backwards, so that copies come out in the order of the slots.
    for (hs_ref* slot = slots.data() + slots.size(); slot != slots.data();) {
      hs_ref target = *--slot;
      if (target != nullptr) follow<kHolderIsOld>(slot, target, regions_.flags_of(target));
    }
  }
  template <bool kHolderIsOld>
  [[gnu::always_inline]] void follow(hs_ref* slot, hs_ref target, RegionFlags flags) {
    if ((flags & kInCollectionSet) != 0) {
      __builtin_prefetch(target, 1);
      queue_.push(kit::Task(slot));
    } else if ((flags & kTracked) != 0) {
      if ((flags & kReclaimCandidate) != 0) note_reached(target);
      if (kHolderIsOld) heap_.remember(slot, target);
    }
  }
  void scan_object(hs_ref object, uint32_t slot_count, bool is_old);
  void process(kit::Task task);
  void update_slot(hs_ref* slot);
  hs_ref copy(hs_ref object, kit::GcWord word);
  Address allocate(size_t bytes, bool& promoted);
  bool install(hs_ref object, kit::GcWord& expected, kit::GcWord forwarding) const;
  hs_ref fail_to_copy(hs_ref object, kit::GcWord word);
  void keep_in_place(hs_ref object);

  /// The regions that this pause copies survivors to are the only young ones outside the collection set.
  bool stays_young(const void* pointer) const { return regions_.flags_of(pointer) == kYoung; }
  void note_reached(hs_ref object) {
    context_.reached[regions_.index_of(kit::address_of(object))].store(true, std::memory_order_relaxed);
  }

  CopyContext& context_;
  Heap& heap_;
  RegionTable& regions_;
  kit::WorkQueue& queue_;
  const unsigned worker_;
  const bool is_alone_;
  CopyBuffer survivor_buffer_, old_buffer_;
  uint64_t copies_until_forced_failure_;
  Card last_card_ = UINT32_MAX;
  CardBuffer cards_to_redirty_;
  CopyTotals totals_;
};

}  // namespace heapstress::g1
