#include "allocators/g1/evacuation/evacuation.hpp"

namespace heapstress::g1 {

Evacuation::Evacuation(Heap& heap, const Environment& environment, const Snapshot& snapshot,
                       EvacuationTools& tools, const EvacuationOrder& order, PauseRecord& record)
    : Tracer(&environment.gang),
      heap_(heap),
      environment_(environment),
      snapshot_(snapshot),
      order_(order),
      record_(record),
      queues_(tools.queues),
      reached_(tools.reached),
      survivor_space_(heap, RegionType::kSurvivor, order.max_survivor_regions, nullptr),
      old_space_(heap, RegionType::kOld, SIZE_MAX, heap.promotion_region),
      roots_{environment.runtime.gather_roots(kit::RootScope::kAll), tools.cards, order.old_regions,
             environment.mutators.all()} {
  const kit::CopyContext context{order.rules, tools.queues, survivor_space_,          old_space_,
                                 heap.cards,  heap.starts,  environment.runtime.dedup};
  for (unsigned worker = 0; worker < environment.gang.size(); ++worker) {
    workers_.emplace_back(environment.host, heap, context, reached_, roots_, worker,
                          record.times.workers[worker]);
  }
}

template <typename Work>
void Evacuation::timed(SerialPhase phase, Work work) {
  const kit::ScopedSpan span(environment_.host, record_.times[phase]);
  work();
}

/// With few cards, doing every worker's part in turn is quicker than waking the others.
void Evacuation::on_workers(size_t cards, void (PauseWorker::*work)()) {
  constexpr size_t kCardsWorthWaking = 16 << 10;
  if (cards >= kCardsWorthWaking)
    return environment_.gang.run([&](unsigned worker) { (workers_[worker].*work)(); });
  for (PauseWorker& worker : workers_) (worker.*work)();
}

PauseWork Evacuation::run() {
  timed(SerialPhase::kChooseCset, [&] { register_collection_set(); });
  timed(SerialPhase::kHumongousRegister, [&] { register_humongous_candidates(); });
  timed(SerialPhase::kParallel, [&] { copy_in_parallel(); });
  timed(SerialPhase::kCodeRootFixup, [&] { on_workers(0, &PauseWorker::patch_code_roots); });
  timed(SerialPhase::kCodeRootPurge, [&] { on_workers(0, &PauseWorker::purge_code_roots); });
  process_weak_tables();
  timed(SerialPhase::kMergeWorkerState, [&] { finish_copying(); });
  timed(SerialPhase::kClearCardTable, [&] { clear_cards(); });
  if (has_unmoved_objects_) keep_regions_with_unmoved_objects();
  timed(SerialPhase::kHumongousReclaim, [&] { reclaim_humongous_objects(); });
  timed(SerialPhase::kRedirtyCards, [&] { redirty_cards(); });
  timed(SerialPhase::kYoungFreeCset, [&] { free_evacuated(order_.young_regions); });
  timed(SerialPhase::kNonYoungFreeCset, [&] { free_evacuated(order_.old_regions); });
  return work_;
}

void Evacuation::register_collection_set() {
  work_.eden_bytes = heap_.regions.used_bytes(RegionType::kEden);
  work_.survivor_bytes = heap_.regions.used_bytes(RegionType::kSurvivor);
  collection_set_ = order_.young_regions;
  collection_set_.insert(collection_set_.end(), order_.old_regions.begin(), order_.old_regions.end());
  for (const Region* region : collection_set_) {
    assert(region->is_young() || (region->remembered_set_is_complete && !snapshot_.is_active()));
    heap_.regions.flags(*region) |= kInCollectionSet;
    record_.evacuation.cset_used_before_bytes += region->used_bytes();
  }
  record_.evacuation.cset_regions = collection_set_.size();
  if (heap_.promotion_region != nullptr) {
    record_.evacuation.allocation_used_before_bytes = heap_.promotion_region->used_bytes();
  }
}

void Evacuation::register_humongous_candidates() {
  // An object with many referrers is probably live, and not worth scanning their cards for.
  constexpr size_t kMostCards = 128;
  record_.humongous_total = heap_.regions.count(RegionType::kStartsHumongous);
  if (record_.humongous_total == 0 || !heap_.settings.eager_reclaim) return;
  for (Region& region : heap_.regions.all()) {
    if (region.type() != RegionType::kStartsHumongous || !region.remembered_set_is_complete) continue;
    if (region.remembered_set->card_count() > kMostCards) continue;
    // Marking may still need the slots of an object in its snapshot, dead or not.
    hs_ref object = kit::object_at(region.bottom);
    if (snapshot_.contains(object) && hs_slot_count(object) > 0) continue;
    heap_.regions.flags(region) |= kReclaimCandidate;
    reached_[region.index].store(false, std::memory_order_relaxed);
    humongous_candidates_.push_back(&region);
    roots_.regions_with_sets.push_back(&region);
  }
  record_.humongous_candidates = humongous_candidates_.size();
}

void Evacuation::copy_in_parallel() {
  work_.logged_cards = heap_.unrefined_cards.card_count() + heap_.young_cards.card_count();
  size_t cards = work_.logged_cards;
  for (const Region* region : roots_.regions_with_sets) cards += region->remembered_set->card_count();
  roots_.unmerged_sets.reset(roots_.regions_with_sets.size());
  roots_.unfiltered_threads.reset(snapshot_.is_active() ? roots_.threads.size() : 0);

  on_workers(cards, &PauseWorker::merge_cards);
  roots_.cards.finish_merging();
  keep_pinned_objects();
  environment_.gang.run([&](unsigned worker) { workers_[worker].evacuate(); });
}

void Evacuation::keep_pinned_objects() {
  for (hs_ref object : environment_.runtime.references.pinned_objects()) {
    if ((heap_.regions.flags_of(object) & kInCollectionSet) == 0) continue;
    heap_.situations.add(Situation::kPinnedInCollectionSet);
    workers_.front().evacuator().keep_pinned(object);
  }
}

hs_ref Evacuation::survivor(hs_ref object) {
  const RegionFlags flags = heap_.regions.flags_of(object);
  if ((flags & kReclaimCandidate) != 0) {
    return reached_[heap_.regions.containing(object).index] ? object : nullptr;
  }
  return (flags & kInCollectionSet) != 0 ? kit::forwardee_or_null(object) : object;
}

void Evacuation::drain() {
  constexpr size_t kTasksWorthWaking = 64;
  if (workers_.front().evacuator().queued_tasks() < kTasksWorthWaking)
    return workers_.front().evacuator().drain_own_queue();
  environment_.gang.run([&](unsigned worker) {
    queues_.enter();
    do {
      workers_[worker].evacuator().drain_and_steal();
    } while (!queues_.offer_termination());
  });
}

void Evacuation::process_weak_tables() {
  kit::Runtime& runtime = environment_.runtime;
  timed(SerialPhase::kRefProc, [&] { record_.references = runtime.references.process(*this); });
  timed(SerialPhase::kRefEnq, [&] { runtime.references.enqueue_revived(); });
  if (!runtime.dedup.enabled()) return;
  timed(SerialPhase::kStringDedupFixup, [&] {
    environment_.gang.run([&](unsigned worker) {
      WorkerTimes& times = record_.times.workers[worker];
      {
        const kit::ScopedSpan span(environment_.host, times[WorkerPhase::kQueueFixup]);
        runtime.dedup.fix_queue(*this, worker, workers_.size());
      }
      const kit::ScopedSpan span(environment_.host, times[WorkerPhase::kTableFixup]);
      runtime.dedup.fix_table(*this, worker, workers_.size());
    });
  });
}

void Evacuation::finish_copying() {
  kit::CopyTotals totals;
  for (size_t worker = 0; worker < workers_.size(); ++worker) {
    Evacuator& evacuator = workers_[worker].evacuator();
    evacuator.retire_buffers();
    totals.merge(evacuator.totals());
    has_unmoved_objects_ |= evacuator.has_kept_objects_in_place();
    WorkerTimes& times = record_.times.workers[worker];
    times[WorkerCount::kCopiedBytes] = evacuator.totals().copied_bytes();
    work_.scanned_cards += times[WorkerCount::kScannedCards];
  }
  work_.copied_bytes = totals.copied_bytes();
  for (size_t age = 0; age <= kit::GcWord::kMaxAge; ++age) {
    (age == 0 ? work_.live_eden_bytes : work_.live_survivor_bytes) +=
        totals.survived[age] + totals.promoted[age] + totals.failed[age];
    record_.ages[std::min<size_t>(age + 1, kit::GcWord::kMaxAge)] += totals.survived[age];
  }
  record_.failures = totals.failures;
  heap_.situations.add(Situation::kLostCopyRace, totals.lost_races);
  heap_.situations.add(Situation::kFailedCopy, totals.failures.object_count);
  heap_.situations.add(Situation::kSurvivorOverflow,
                       kit::bytes_below_age(totals.promoted, order_.rules.tenuring_threshold) > 0);

  const std::vector<Region*>& old_regions = old_space_.regions();
  heap_.survivors = survivor_space_.regions();
  heap_.promotion_region = old_regions.empty() ? nullptr : old_regions.back();
  record_.evacuation.copied_bytes = work_.copied_bytes;
  record_.evacuation.allocation_regions = heap_.survivors.size() + old_regions.size();
  record_.evacuation.allocation_used_after_bytes =
      record_.evacuation.allocation_used_before_bytes + work_.copied_bytes;
}

void Evacuation::clear_cards() {
  roots_.cards.clear();
  for (const Region* region : collection_set_) heap_.clear_cards(*region);
}

void Evacuation::keep_regions_with_unmoved_objects() {
  std::vector<Address> new_tops(collection_set_.size());
  timed(SerialPhase::kRemoveSelfForwards, [&] {
    environment_.gang.for_each_index(collection_set_.size(), [&](unsigned, size_t index) {
      const Region& region = *collection_set_[index];
      heap_.scratch_marks.for_each_marked(region.bottom, region.top(), [](hs_ref object) {
        kit::GcWord::load(object).without_failed_copy().store(object);
      });
      new_tops[index] = heap_.fill_around_marked(region);
      heap_.scratch_marks.clear(region.bottom, new_tops[index]);
    });
  });
  for (size_t index = 0; index < collection_set_.size(); ++index) {
    Region& region = *collection_set_[index];
    if (new_tops[index] == region.bottom) continue;
    timed(SerialPhase::kRecalculateUsed, [&] {
      heap_.poison_if_asked(new_tops[index], region.top());
      heap_.regions.set_top(region, new_tops[index]);
      record_.evacuation.cset_used_after_bytes += region.used_bytes();
    });
    timed(SerialPhase::kRestoreRemSet, [&] {
      heap_.forget_contents(region);
      heap_.regions.flags(region) = 0;
      heap_.regions.set_type(region, RegionType::kOld);
    });
  }
}

void Evacuation::reclaim_humongous_objects() {
  for (Region* region : humongous_candidates_) {
    heap_.regions.flags(*region) &= ~kReclaimCandidate;
    if (reached_[region->index]) continue;
    heap_.free_humongous(*region);
    ++record_.humongous_reclaimed;
  }
  heap_.situations.add(Situation::kHumongousEagerReclaim, record_.humongous_reclaimed);
}

void Evacuation::redirty_cards() {
  size_t cards = 0;
  for (PauseWorker& worker : workers_) cards += worker.evacuator().cards_to_dirty().size();
  on_workers(cards, &PauseWorker::redirty_cards);
}

void Evacuation::free_evacuated(const std::vector<Region*>& regions) {
  for (Region* region : regions) {
    if ((heap_.regions.flags(*region) & kInCollectionSet) == 0) continue;
    heap_.free_region(*region);
    ++record_.evacuation.regions_freed;
  }
}

}  // namespace heapstress::g1
