#include "allocators/g1/marking/marker.hpp"

#include <algorithm>
#include <array>

namespace heapstress::g1 {

/// One worker's part of one slice.
class Marker::Worker {
 public:
  Worker(Marker& marker, unsigned number, unsigned workers)
      : heap_(marker.heap_),
        snapshot_(marker.snapshot_),
        tally_(marker.tallies_[number]),
        queues_(marker.queues_),
        queue_(queues_.of(number)),
        number_(number),
        workers_(workers),
        capacity_(std::min(kMostOwnEntries, kit::divide_up(snapshot_.grey().capacity(), workers))) {}

  void run(size_t budget_slots, const uint32_t* interrupt) {
    queues_.enter();
    for (size_t slots = 0; slots < budget_slots && __atomic_load_n(interrupt, __ATOMIC_RELAXED) == 0;) {
      if (Grey grey{}; queue_.pop(grey) || take_from_stack(grey) || queues_.steal(number_, grey)) {
        slots += 1 + scan(grey);
      } else if (queues_.offer_termination()) {
        return;
      }
    }
    hand_back(SIZE_MAX);
    queues_.leave();
  }

 private:
  // A pause waits while these are handed back.
  static constexpr size_t kMostOwnEntries = 16 << 10;

  size_t scan(Grey grey) {
    std::span<hs_ref> slots = grey.run();
    if (!grey.is_run()) {
      // A humongous object without slots may have been reclaimed since it turned grey.
      if (!snapshot_.contains(grey.object())) return 0;
      count(grey.object());
      slots = kit::split_into_runs(kit::slots_of(grey.object()), [this](Grey run) { push(run); });
    }
    for (const hs_ref& slot : slots) {
      hs_ref target = hs_slot_read(&slot);
      if (target == nullptr || !snapshot_.mark(target)) continue;
      __builtin_prefetch(target);
      push(Grey(target));
    }
    return slots.size();
  }

  void count(hs_ref object) {
    const size_t bytes = hs_object_bytes(object);
    tally_.bytes_by_region[heap_.regions.index_of(kit::address_of(object))] += bytes;
    tally_.bytes += bytes;
  }

  void push(Grey grey) {
    if (queue_.private_size() >= capacity_) [[unlikely]]
      hand_back(kit::divide_up(capacity_, 2));
    queue_.push(grey);
  }

  bool take_from_stack(Grey& grey) {
    std::array<Grey, 256> taken;
    const size_t count =
        snapshot_.grey().pop(std::span(taken).first(std::min(taken.size(), capacity_)), workers_);
    for (const Grey entry : std::span(taken).first(count)) queue_.push(entry);
    return count > 0 && queue_.pop(grey);
  }

  [[gnu::noinline]] void hand_back(size_t most) {
    std::vector<Grey> entries;
    for (Grey grey{}; entries.size() < most && queue_.pop(grey);) entries.push_back(grey);
    std::ranges::reverse(entries);
    snapshot_.grey().push(entries);
  }

  Heap& heap_;
  Snapshot& snapshot_;
  Tally& tally_;
  kit::WorkQueues& queues_;
  kit::WorkQueue& queue_;
  const unsigned number_, workers_;
  const size_t capacity_;
};

Marker::Marker(Heap& heap, Snapshot& snapshot, unsigned max_workers)
    : heap_(heap), snapshot_(snapshot), tallies_(max_workers), queues_(max_workers) {}

void Marker::clear_live_bytes() {
  for (Tally& tally : tallies_) {
    tally.bytes_by_region.assign(heap_.settings.max_regions, 0);
    tally.bytes = 0;
  }
}

// A few entries may lead to little work or to much, so the whole gang wakes only once it has turned out to be
// much.
void Marker::run_slice(kit::Gang& gang, size_t budget_slots, const uint32_t* interrupt) {
  constexpr size_t kEntriesWorthAWorker = 8, kSlotsWorthTheGang = 16 << 10;
  const auto run = [&](unsigned workers, size_t slots) {
    gang.run(workers, [&](unsigned worker) { Worker(*this, worker, workers).run(slots, interrupt); });
  };
  run(std::clamp<size_t>(snapshot_.grey().size() / kEntriesWorthAWorker, 1, gang.size()),
      std::min(budget_slots, kSlotsWorthTheGang));
  if (budget_slots > kSlotsWorthTheGang && has_work() && __atomic_load_n(interrupt, __ATOMIC_RELAXED) == 0)
    run(gang.size(), budget_slots - kSlotsWorthTheGang);
}

void Marker::drain(kit::Gang& gang) {
  assert(kit::world_is_stopped());
  constexpr uint32_t kNever = 0;
  while (has_work()) run_slice(gang, SIZE_MAX, &kNever);
}

std::vector<size_t> Marker::scanned_bytes_by_worker() const {
  std::vector<size_t> bytes;
  bytes.reserve(tallies_.size());
  for (const Tally& tally : tallies_) bytes.push_back(tally.bytes);
  return bytes;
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
