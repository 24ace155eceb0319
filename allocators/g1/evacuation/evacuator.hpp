// G1's part of one worker's copying; kit/copying/copier.hpp has the rest.
//
// An object that stays in place, for want of room or because it is pinned, is marked in the scratch bitmap,
// and its region turns old. A slot that ends up in an old region goes straight into its target's remembered
// set, if that has one.
#pragma once

#include "allocators/g1/heap/heap.hpp"
#include "allocators/kit/copying/copier.hpp"

namespace heapstress::g1 {

/// The survivor regions, or the old regions, that the workers of one pause share.
class CopyRegions final : public kit::CopySpace {
 public:
  /// Goes on filling `first`, if that is not null.
  CopyRegions(Heap& heap, RegionType type, size_t max_regions, Region* first)
      : heap_(heap), type_(type), max_regions_(max_regions) {
    if (first != nullptr) regions_.push_back(first);
  }

  Range allocate(size_t least_bytes, size_t most_bytes) override {
    const std::lock_guard lock(mutex_);
    if (!regions_.empty()) {
      if (const Range range = heap_.regions.allocate_in(*regions_.back(), least_bytes, most_bytes))
        return range;
    }
    Region* region = regions_.size() < max_regions_ ? heap_.take_region(type_) : nullptr;
    if (region == nullptr) return {};
    regions_.push_back(region);
    return heap_.regions.allocate_in(*region, least_bytes, most_bytes);
  }

  void give_back(Range unused) override {
    const std::lock_guard lock(mutex_);
    Region& region = heap_.regions.containing(unused.start);
    if (region.top() == unused.end) return heap_.regions.set_top(region, unused.start);
    kit::write_filler(unused.start, unused.bytes());
    if (type_ == RegionType::kOld) heap_.starts.record(unused.start, unused.end);
  }

  size_t largest_buffer_bytes() const override { return 64 << 10; }
  const std::vector<Region*>& regions() const { return regions_; }

 private:
  Heap& heap_;
  const RegionType type_;
  const size_t max_regions_;
  std::mutex mutex_;
  std::vector<Region*> regions_;
};

/// By region: whether a pause has seen a reference to the humongous candidate in it.
using ReachedRegions = std::vector<std::atomic<bool>>;

class Evacuator : public kit::Copier<Evacuator> {
 public:
  Evacuator(const kit::CopyContext& context, unsigned worker, Heap& heap, ReachedRegions& reached)
      : Copier(context, worker), heap_(heap), regions_(heap.regions), reached_(reached) {}

  // These two only queue work.
  [[gnu::always_inline]] void scan_card_slots(std::span<hs_ref> slots) {
    // Few slots of a dirty card lead anywhere that matters.
    const TargetFlags target_flags = regions_.target_flags();
#pragma GCC unroll 2
    for (hs_ref& slot : slots) {
      if (const RegionFlags flags = target_flags.of(slot)) [[unlikely]]
        follow(&slot, slot, flags, true);
    }
  }
  void keep_pinned(hs_ref object) {
    kit::GcWord::load(object).with_failed_copy().store(object);
    keep_in_place(object);
  }

  bool has_kept_objects_in_place() const { return has_kept_objects_in_place_; }

 private:
  friend Copier;

  [[gnu::always_inline]] void scan(std::span<hs_ref> slots, bool holder_is_old) {
    // Backwards, so that copies come out in the order of the slots.
    for (hs_ref* slot = slots.data() + slots.size(); slot != slots.data();) {
      hs_ref target = *--slot;
      if (target != nullptr) follow(slot, target, regions_.flags_of(target), holder_is_old);
    }
  }

  [[gnu::always_inline]] void follow(hs_ref* slot, hs_ref target, RegionFlags flags, bool holder_is_old) {
    if ((flags & kInCollectionSet) != 0) {
      queue(slot, target);
    } else if ((flags & kTracked) != 0) {
      if ((flags & kReclaimCandidate) != 0)
        reached_[regions_.index_of(kit::address_of(target))].store(true, std::memory_order_relaxed);
      if (holder_is_old) heap_.remember(slot, target);
    }
  }

  bool is_young(hs_ref object) const { return (regions_.flags_of(object) & kYoung) != 0; }
  bool is_old_slot(const hs_ref* slot) const { return regions_.contains(slot) && !stays_young(slot); }
  /// The regions that this pause copies survivors to are the only young ones outside the collection set.
  bool stays_young(const void* pointer) const { return regions_.flags_of(pointer) == kYoung; }
  void note_kept_in_place(hs_ref object) {
    has_kept_objects_in_place_ = true;
    heap_.scratch_marks.mark(object);
  }

  Heap& heap_;
  RegionTable& regions_;
  ReachedRegions& reached_;
  bool has_kept_objects_in_place_ = false;
};

}  // namespace heapstress::g1
