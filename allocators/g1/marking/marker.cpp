#include "allocators/g1/marking/marker.hpp"

#include <array>

#include "allocators/kit/tracing/task.hpp"

namespace heapstress::g1 {

/// One worker's part of one slice.
class Marker::Worker {
 public:
  Worker(Heap& heap, Snapshot& snapshot, Tally& tally, unsigned workers)
      : heap_(heap),
        snapshot_(snapshot),
        tally_(tally),
        workers_(workers),
        capacity_(std::min(kLocalEntries, snapshot.grey().capacity())) {}

  void run(size_t budget_slots, const uint32_t* interrupt) {
    for (size_t slots = 0; slots < budget_slots && __atomic_load_n(interrupt, __ATOMIC_RELAXED) == 0;) {
      if (size_ == 0) size_ = snapshot_.grey().pop({local_.data(), kit::divide_up(capacity_, 4)}, workers_);
      if (size_ == 0) break;
      slots += 1 + scan(local_[--size_]);
    }
    snapshot_.grey().push({local_.data(), size_});
  }

 private:
  static constexpr size_t kLocalEntries = 1024;

  size_t scan(Grey grey) {
    // A humongous object may have been reclaimed since it turned grey.
    if (!snapshot_.contains(grey.object)) return 0;
    if (grey.next_slot == 0) count(grey.object);
    std::span<hs_ref> slots = kit::slots_of(grey.object).subspan(grey.next_slot);
    if (slots.size() > kit::Task::kMaxSlots) {
      push({grey.object, static_cast<uint32_t>(grey.next_slot + kit::Task::kMaxSlots)});
      slots = slots.first(kit::Task::kMaxSlots);
    }
    for (const hs_ref& slot : slots) {
      hs_ref target = hs_slot_read(&slot);
      if (target == nullptr || !snapshot_.mark(target)) continue;
      __builtin_prefetch(target);
      push({target, 0});
    }
    return slots.size();
  }

  void count(hs_ref object) {
    const size_t bytes = hs_object_bytes(object);
    tally_.bytes_by_region[heap_.regions.index_of(kit::address_of(object))] += bytes;
    tally_.bytes += bytes;
  }

  void push(Grey grey) {
    if (size_ == capacity_) [[unlikely]]
      spill_older_half();
    local_[size_++] = grey;
  }

  void spill_older_half() {
    const size_t spilled = kit::divide_up(size_, 2);
    snapshot_.grey().push({local_.data(), spilled});
    std::copy(local_.begin() + spilled, local_.begin() + size_, local_.begin());
    size_ -= spilled;
  }

  Heap& heap_;
  Snapshot& snapshot_;
  Tally& tally_;
  const unsigned workers_;
  const size_t capacity_;
  size_t size_ = 0;
  std::array<Grey, kLocalEntries> local_;
};

Marker::Marker(Heap& heap, Snapshot& snapshot, unsigned max_workers)
    : heap_(heap), snapshot_(snapshot), tallies_(max_workers) {}

void Marker::clear_live_bytes() {
  for (Tally& tally : tallies_) {
    tally.bytes_by_region.assign(heap_.settings.max_regions, 0);
    tally.bytes = 0;
  }
}

void Marker::run_slice(kit::Gang& gang, size_t budget_slots, const uint32_t* interrupt) {
  constexpr size_t kEntriesWorthAWorker = 8;
  const auto workers = static_cast<unsigned>(
      std::clamp<size_t>(snapshot_.grey().size() / kEntriesWorthAWorker, 1, gang.size()));
  gang.run(workers, [&](unsigned worker) {
    Worker(heap_, snapshot_, tallies_[worker], workers).run(budget_slots, interrupt);
  });
}

void Marker::drain(kit::Gang& gang) {
  assert(kit::world_is_stopped());
  constexpr size_t kSlotsBetweenRebalancing = 64 << 10;
  constexpr uint32_t kNever = 0;
  while (has_work()) run_slice(gang, kSlotsBetweenRebalancing, &kNever);
}

size_t Marker::scanned_bytes() const {
  size_t bytes = 0;
  for (const Tally& tally : tallies_) bytes += tally.bytes;
  return bytes;
}

size_t Marker::live_bytes(const Region& region) const {
  size_t bytes = region.top() - region.marking_top;
  // The tallies of a region that was freed meanwhile are about its former contents.
  if (region.marking_top == region.bottom) return bytes;
  for (const Tally& tally : tallies_) bytes += tally.bytes_by_region[region.index];
  return bytes;
}

}  // namespace heapstress::g1
