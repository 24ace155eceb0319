#include "allocators/g1/evacuation/worker.hpp"

#include <thread>

namespace heapstress::g1 {

using kit::RootKind;

template <typename Work>
void PauseWorker::timed(WorkerPhase phase, Work work) {
  const uint64_t& copying_ns = times_[WorkerPhase::kObjectCopy].duration_ns;
  const uint64_t copying_before_ns = copying_ns;
  const uint64_t start_ns = host_.now_ns();
  work();
  times_[phase].add(start_ns, host_.now_ns() - start_ns - (copying_ns - copying_before_ns));
}

inline void PauseWorker::copy_if_due() {
  // Enough to pay for reading the clock, and few enough that their prefetched targets are still in cache.
  constexpr size_t kBatchTasks = 128;
  if (evacuator_.queued_tasks() >= kBatchTasks) copy_queued();
}

void PauseWorker::copy_queued() {
  const kit::ScopedSpan span(host_, times_[WorkerPhase::kObjectCopy]);
  evacuator_.drain_own_queue();
}

void PauseWorker::merge_cards() {
  times_.total.start_ns = host_.now_ns();
  timed(WorkerPhase::kUpdateRs,
        [&] { times_[WorkerCount::kProcessedBuffers] = roots_.cards.merge_logs(worker_); });
  timed(WorkerPhase::kScanRs, [&] { merge_remembered_sets(); });
}

void PauseWorker::merge_remembered_sets() {
  while (const auto index = roots_.unmerged_sets.claim()) {
    Region& region = *roots_.regions_with_sets[*index];
    roots_.cards.merge(worker_, *region.remembered_set);
    // The scan puts back the entries that still hold, so stale ones do not pile up.
    if (region.is_humongous()) region.remembered_set = heap_.make_remembered_set();
  }
}

void PauseWorker::evacuate() {
  queues_.enter();
  timed(WorkerPhase::kExtRootScan, [&] { scan_external_roots(); });
  timed(WorkerPhase::kScanRs, [&] { scan_cards(); });
  timed(WorkerPhase::kCodeRootScan, [&] { scan_code_roots(); });
  copy_until_all_are_done();
  times_.total.duration_ns = host_.now_ns() - times_.total.start_ns;
}

void PauseWorker::scan_external_roots() {
  for (size_t index = 0; index < kit::kRootKindCount; ++index) {
    const auto kind = static_cast<RootKind>(index);
    if (kind == RootKind::kLoaderOwners)
      timed(WorkerPhase::kWaitForStrongCld, [&] { wait_for_loader_graph(); });
    if (kind == RootKind::kLoaderGraph) ++roots_.scanning_loader_graph;
    timed(phase_of(kind), [&] { scan_roots_of(kind); });
    if (kind == RootKind::kLoaderGraph) --roots_.scanning_loader_graph;
  }
  timed(WorkerPhase::kSatbFiltering, [&] { filter_snapshot_buffers(); });
}

void PauseWorker::scan_roots_of(RootKind kind) {
  for (kit::RootPiece piece = roots_.external.claim(kind); !piece.empty();
       piece = roots_.external.claim(kind)) {
    for (hs_ref& slot : piece) {
      if (slot == nullptr) continue;
      if (kind != RootKind::kCodeCache) {
        evacuator_.scan_root(&slot);
      } else if ((heap_.regions.flags_of(slot) & (kInCollectionSet | kReclaimCandidate)) != 0) {
        code_roots_.push_back({&slot, slot});
      }
    }
    copy_if_due();
  }
}

/// The loaders' owners come after all of the loader graph, so that what the graph holds is charged to it.
void PauseWorker::wait_for_loader_graph() const {
  if (!roots_.external.has_unclaimed(RootKind::kLoaderOwners)) return;
  while (!kit::spin_until([&] { return roots_.scanning_loader_graph == 0; })) std::this_thread::yield();
}

void PauseWorker::filter_snapshot_buffers() {
  while (const auto index = roots_.unfiltered_threads.claim())
    roots_.threads[*index]->barriers.flush_overwritten();
}

void PauseWorker::scan_cards() {
  const auto scan = [&](std::span<hs_ref> slots) __attribute__((always_inline)) {
    evacuator_.scan_card_slots(slots);
    copy_if_due();
  };
  while (roots_.cards.scan_next_chunk(times_[WorkerCount::kScannedCards], scan)) {
  }
}

void PauseWorker::scan_code_roots() {
  for (CodeRoot& root : code_roots_) {
    evacuator_.scan_root(&root.target);
    copy_if_due();
  }
}

void PauseWorker::copy_until_all_are_done() {
  for (bool done = false; !done;) {
    {
      const kit::ScopedSpan span(host_, times_[WorkerPhase::kObjectCopy]);
      evacuator_.drain_and_steal();
    }
    const kit::ScopedSpan span(host_, times_[WorkerPhase::kTermination]);
    ++times_[WorkerCount::kTerminationAttempts];
    done = queues_.offer_termination();
  }
}

void PauseWorker::patch_code_roots() {
  for (const CodeRoot& root : code_roots_) *root.slot = root.target;
}

void PauseWorker::redirty_cards() {
  const kit::ScopedSpan span(host_, times_[WorkerPhase::kParallelRedirty]);

  CardBuffer dirtied;
  dirtied.reserve(evacuator_.cards_to_dirty().size());
  for (const Card card : evacuator_.cards_to_dirty()) {
    const Region& region = heap_.regions.containing(heap_.cards.start_of(card));
    if (region.is_free()) continue;  // it held a humongous object that has just been reclaimed
    if (heap_.dirty(card)) dirtied.push_back(card);
  }
  times_[WorkerCount::kRedirtiedCards] = dirtied.size();
  heap_.young_cards.add(dirtied);
}

}  // namespace heapstress::g1
